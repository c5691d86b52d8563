import json
from typing import Any

load, loads = json.load, json.loads


def dumps(obj: Any, **kwargs: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **kwargs})


def dump(obj: Any, fp: Any, **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))


def import_json() -> Any:
    return json


def find_json(raw: str) -> Any:
    """The first document that starts a line."""
    lines = raw.splitlines()
    for start in (number for number, line in enumerate(lines) if line.lstrip().startswith(("{", "["))):
        try:
            return json.JSONDecoder().raw_decode("\n".join(lines[start:]).lstrip())[0]
        except ValueError:
            continue
    raise ValueError("there is no JSON in the text")
