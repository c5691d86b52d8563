"""Each function must answer alike under Salt and natron."""

import os
from collections import OrderedDict

import salt.utils.data
import salt.utils.dictdiffer
import salt.utils.json
import salt.utils.path
import salt.utils.yaml
from salt.exceptions import CommandExecutionError
from salt.utils.decorators import depends
from salt.utils.versions import Version, version_cmp


@depends("string")
def everything():
    return {name: check() for name, check in globals().items() if name.startswith("_of_")}


def _of_environment():
    os.environ["NATRON_TEST"] = "set"
    return __salt__["cmd.run"]("printenv NATRON_TEST", idle="keyword")


def _of_missing_files():
    try:
        return __salt__["file.read"]("/nowhere")
    except FileNotFoundError as error:
        return error.errno


def _of_data():
    __grains__["own"] = {"a": 1}
    __pillar__["own"] = {"a": 2}
    found = [__salt__[kind + ".get"]("own:a") for kind in ("grains", "pillar")]
    return [found, __grains__["osrelease"], os.path.isdir(__opts__["cachedir"]), isinstance(__opts__, dict)]


def _of_versions():
    pairs = [("1.0-1", "1.0.1"), ("1.10", "1.9"), ("2a", "2"), ("1", "1")]
    ordered = sorted(["1.2.3-1", "1.2.0-beta1", "1.2", "1.2.3", "1.2rc1"], key=Version)
    return [[version_cmp(*pair) for pair in pairs], ordered, Version("3.11").minor]


def _of_helpers():
    differ = salt.utils.dictdiffer.recursive_diff({"a": {"b": 1, "c": 1}}, {"a": {"b": 2, "d": 1}})
    return [
        salt.utils.yaml.safe_dump(OrderedDict(b={"z": 1, "y": 2}, a=2), default_flow_style=False),
        salt.utils.json.find_json('noise\n{"a": 1}'),
        salt.utils.path.which_bin(["absent-program", "sh"]) is not None,
        salt.utils.data.filter_falsey({"a": 0, "b": [0, 1], "c": [0]}, 1),
        [salt.utils.data.is_true(value) for value in (0.5, "2", "True", "no", None)],
        [differ.diffs, differ.added(), differ.changed(), differ.new_values],
        str(CommandExecutionError("failed", info={"errors": ["one", "two"]})),
    ]


def pair():
    return 1, 2


def probe():
    return "absent" if __salt__["cmd.retcode"]("false") else "present"


import string
