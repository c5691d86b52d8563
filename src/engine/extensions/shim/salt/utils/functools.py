import functools
from types import FunctionType
from typing import Any, Callable, Dict, Optional

Function = Callable[..., Any]


def alias_function(fun: Function, name: str, doc: Optional[str] = None) -> Function:
    @functools.wraps(fun)
    def alias(*args: Any, **kwargs: Any) -> Any:
        return fun(*args, **kwargs)

    alias.__name__, alias.__doc__ = name, doc or fun.__doc__
    return alias


def namespaced_function(function: Any, global_dict: Dict[str, Any]) -> Function:
    """A copy that sees the globals of another module, and counts as that one's."""
    names = function.__globals__
    if not function.__module__.startswith("natron."):
        names = global_dict
        names.update({key: value for key, value in function.__globals__.items() if key not in names})
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__, copy.__module__ = function.__kwdefaults__, global_dict["__name__"]
    return copy
