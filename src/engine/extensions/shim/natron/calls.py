"""Describes and calls the tree's functions."""

import inspect
import linecache
import re
from typing import Any, Dict, List, Optional

from natron import codec, data, errors, loader, proxy
from natron.engine import engine


def _default(parameter: inspect.Parameter) -> str:
    """As a declaration in Rust spells it."""
    value = parameter.default
    if value is parameter.empty:
        return ""
    if isinstance(value, (bool, int)):
        return str(value).lower()
    return f'"{value}"' if isinstance(value, str) else "None"


def describe(kind: str, name: str) -> Dict[str, Any]:
    """Without `parameters` if the tree does not define it."""
    functions = loader.functions(kind)
    owner = functions.owner(name)
    if not owner:
        return {"reason": next((it.reason for it in functions.modules_for(name) if it.reason), None)}
    function = owner.functions[name.partition(".")[2]] if kind == "proxy" else functions[name]
    return describe_function(function, str(owner.module.__file__), "mod_watch" in owner.functions)


def describe_function(function: loader.Function, origin: str, reacts: bool) -> Dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {
        "parameters": [[it.name, it.kind.name, _default(it)] for it in parameters],
        "doc": inspect.getdoc(function) or "",
        "reacts": reacts,
        "quoted": sorted(set(re.findall(r"""["']([\w-]+)["']""", "".join(linecache.getlines(origin))))),
    }


def names(kind: str, module: str) -> List[str]:
    """Those of one module, or of all."""
    return loader.functions(kind).own_names(module)


def accepted(function: loader.Function, kwargs: Dict[str, Any]) -> Dict[str, Any]:
    parameters = inspect.signature(function).parameters
    takes_any = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
    return {key: value for key, value in kwargs.items() if takes_any or key in parameters}


def call(kind: str, name: str, args: List[Any], kwargs: Dict[str, Any], optional: Dict[str, Any]) -> List[Any]:
    """Returns its result, and what else a template must know. It gets `optional` if it takes them."""
    function, before = loader.functions(kind)[name], codec.plain([args, kwargs])
    all_kwargs = {**accepted(function, optional), **kwargs} if optional else kwargs
    try:
        result = function(*args, **all_kwargs)
    except TypeError as error:
        # It came from the call itself, not from the function's body.
        if error.__traceback__ and error.__traceback__.tb_next is None:
            raise errors.WrongCall(f"Passed invalid arguments: {error}.") from None
        raise
    has_changed = codec.plain([args, kwargs]) != before
    return [result, {"arguments": [*args, *kwargs.values()] * has_changed, "is_tuple": isinstance(result, tuple)}]


def gather_grains(machine: str) -> List[Dict[str, Any]]:
    """What each function gives. As in Salt, one that fails is logged, unless it lacks what Salt would have given it."""
    found: List[Dict[str, Any]] = []
    files = filter(proxy.is_enabled, loader.functions("grains").modules_for(""))
    for file in sorted(files, key=lambda file: file.names != ["core"]):
        for function in file.functions.values():
            result = _try_grain(function, found, machine)
            found += [result] if isinstance(result, dict) else []
    return found


def _try_grain(function: loader.Function, found: List[Dict[str, Any]], machine: str) -> Optional[Any]:
    parameters, kwargs = inspect.signature(function).parameters, {}
    if "grains" in parameters:
        kwargs["grains"] = {key: value for part in [data.grains.value(), *found] for key, value in part.items()}
    try:
        return function(**kwargs, **({"proxy": proxy.device or None} if "proxy" in parameters else {}))
    except Exception as error:
        if errors.missing_module(error):
            raise
        engine.log("ERROR", "A grain is left out: " + errors.describe(error, machine)["message"])
        return None
