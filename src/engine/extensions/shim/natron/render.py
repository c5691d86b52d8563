"""SLS files and templates in Python, and the tree's own renderers."""

import importlib
import io
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Dict, List, Tuple

from natron import data, errors, importer, loader
from natron.engine import ask

FUNCTION = "__python_function__"

# The functions that each file's states hold, for `cmd.call`.
_functions: Dict[Tuple[str, str], List[loader.Function]] = {}


def _module(file: Dict[str, Any]) -> Dict[str, Any]:
    module = ModuleType("_sls." + (file["sls"] or file["origin"]))
    # `dataclasses` and `pickle` look a class's module up.
    sys.modules[module.__name__] = module
    names = vars(module)
    names.update(loader.globals_for("modules"), __env__=file["saltenv"], __sls__=file["sls"], __file__=file["origin"])
    return names


def _run_function(text: str, file: Dict[str, Any], variables: Dict[str, Any]) -> Any:
    names = _module(file)
    importer.run(text, file["origin"], names)
    own = {"salt": names["__salt__"], "saltenv": file["saltenv"], "sls": file["sls"], "opts": data.opts}
    # People give these to `json.dumps`, which takes only a real dict.
    own.update(
        {name: it.value() for name, it in [("grains", data.grains), ("pillar", data.pillar)] if _names(text, name)}
    )
    # What the file has defined or imported under one of these names stays.
    names.update({name: value for name, value in {**own, "context": variables}.items() if name not in names})
    names.update(variables)
    if not callable(names.get("run")):
        raise errors.Refusal("execution", f"{file['origin']} has no function run()")
    return names["run"]()


def _names(text: str, variable: str) -> bool:
    return re.search(rf"""(?<![\w.'"]){variable}\b""", text) is not None


def template(text: str, file: Dict[str, Any], variables: Dict[str, Any]) -> str:
    result = _run_function(text, file, variables)
    if not isinstance(result, (str, bytes)):
        raise errors.Refusal("execution", f"run() in {file['origin']} must return text, not {type(result).__name__}")
    return result if isinstance(result, str) else result.decode()


def stage(renderer: str, options: str, given: Any, file: Dict[str, Any], variables: Dict[str, Any]) -> Any:
    """One step of a renderer pipe."""
    own = loader.functions("renderers").owner(renderer + ".render")
    if own:
        extra = {"argline": options} if options else {}
        given = io.StringIO(given) if isinstance(given, str) else given
        result = own.functions["render"](given, file["saltenv"], file["sls"], **variables, **extra)
        return result.getvalue() if isinstance(result, io.StringIO) else result
    if renderer not in ("py", "pydsl", "pyobjects"):
        reason = next((it.reason for it in loader.functions("renderers").modules_for(renderer) if it.reason), "")
        raise errors.Refusal("execution", f"the renderer '{renderer}' is not available. {reason}".strip())
    if not isinstance(given, str):
        raise errors.Refusal("config", f"the renderer '{renderer}' takes text, but the pipe gives it data")
    if renderer == "py":
        result = _run_function(given, file, variables)
    else:
        language = importlib.import_module("natron." + renderer)
        result = language.render(given, file["origin"], {**_module(file), **variables})
    found = _functions[file["saltenv"], file["origin"]] = []
    return _with_references(result, file, found)


def _with_references(value: Any, file: Dict[str, Any], found: List[loader.Function]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_references(item, file, found) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_references(item, file, found) for item in value]
    if not callable(value):
        return value
    found.append(value)
    return {FUNCTION: dict(file, number=len(found) - 1, name=getattr(value, "__name__", ""))}


def call_function(reference: Dict[str, Any], args: List[Any], kwargs: Dict[str, Any]) -> Any:
    file = reference[FUNCTION]
    key = (file["saltenv"], file["origin"])
    # A function cannot travel, so a process that has not rendered its file does so now.
    if key not in _functions:
        ask("render", file=file)
    found = _functions.get(key, [])[file["number"] :]
    if not found or getattr(found[0], "__name__", "") != file["name"]:
        raise errors.Refusal("execution", f"{file['origin']} gives other functions each time that it is rendered")
    return found[0](*args, **kwargs)
