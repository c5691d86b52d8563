import logging

import salt.utils.data
import salt.utils.dictupdate
import salt.utils.json
import salt.utils.yaml
from salt.exceptions import CommandExecutionError

log = logging.getLogger(__name__)

__virtualname__ = "store"
__func_alias__ = {"list_": "list"}


def __virtual__():
    return __virtualname__ if __grains__["kernel"] == "Linux" else (False, "it needs Linux")


def list_(count=2, **kwargs):
    """Lists the shelves."""
    return [f"shelf{number}" for number in range(count)]


def world():
    __context__["visits"] = __context__.get("visits", 0) + 1
    return {
        "salt": __salt__["cmd.run"]("echo hello"),
        "own": __salt__["store.list"](count=1),
        "grain": __grains__["rack"],
        "pillar": __pillar__["colour"],
        "opts": __opts__["id"],
        "context": __context__["visits"],
        "utils": __utils__["prices.gross"](100),
        "merged": salt.utils.dictupdate.merge({"a": {"b": 1}}, salt.utils.yaml.safe_load("a: {c: yes}")),
        "found": salt.utils.data.traverse_dict_and_list(salt.utils.json.loads('{"a": [{"b": 2}]}'), "a:0:b"),
    }


def extend(items):
    items.append("added")


def refuse():
    raise CommandExecutionError("the shop is shut")
