import inspect
import shlex
from collections import namedtuple
from typing import Any, Callable, Dict, Iterable, List

from salt.exceptions import SaltInvocationError

ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults")


def clean_kwargs(**kwargs: Any) -> Dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Any, raise_exc: bool = True) -> str:
    listed = invalid_kwargs
    if isinstance(listed, dict):
        listed = [f"{key}={value}" for key, value in listed.items()]
    message = "The following keyword arguments are not valid: " + ", ".join(listed)
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any, mapper: Callable[[str], Any] = str) -> List[Any]:
    items: Iterable[Any] = val if isinstance(val, list) else (item.strip() for item in str(val).split(","))
    return [item if mapper is str else mapper(item) for item in items]


def get_function_argspec(func: Callable[..., Any], is_class_method: Any = None) -> ArgSpec:
    spec = inspect.getfullargspec(inspect.unwrap(func))
    return ArgSpec(spec.args, spec.varargs, spec.varkw, spec.defaults)


def yamlify_arg(arg: Any) -> Any:
    from natron.engine import ask

    return ask("read_word", text=arg) if isinstance(arg, str) else arg
