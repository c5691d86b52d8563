import json
import re
from typing import Any

load, loads = json.load, json.loads


def dumps(obj: Any, **kwargs: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **kwargs})


def dump(obj: Any, fp: Any, **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))


def import_json() -> Any:
    return json


def find_json(raw: str) -> Any:
    """The first document in the text."""
    for start in re.finditer(r"[{\[]", raw):
        try:
            return json.JSONDecoder().raw_decode(raw, start.start())[0]
        except ValueError:
            continue
    raise ValueError("there is no JSON in the text")
