from collections.abc import Mapping
from typing import Any, Callable, Dict, Iterable, List, Optional

from salt.utils.args import yamlify_arg

_NOTHING = object()


def is_true(value: Any = None) -> bool:
    try:
        return int(float(value)) > 0
    except (TypeError, ValueError, OverflowError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def is_iter(thing: Any, ignore: Any = (str,)) -> bool:
    return hasattr(thing, "__iter__") and not (ignore and isinstance(thing, ignore))


def is_dictlist(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def exactly_n(iterable: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


def exactly_one(iterable: Iterable[Any]) -> bool:
    return exactly_n(iterable)


def sorted_ignorecase(to_sort: Iterable[str]) -> List[str]:
    return sorted(to_sort, key=str.lower)


def stringify(data: Iterable[Any]) -> List[str]:
    return [str(item) for item in data]


def compare_dicts(old: Optional[Dict[Any, Any]] = None, new: Optional[Dict[Any, Any]] = None) -> Dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = [key for key in {**new, **old} if old.get(key, _NOTHING) != new.get(key, _NOTHING)]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def compare_lists(old: Optional[List[Any]] = None, new: Optional[List[Any]] = None) -> Dict[str, List[Any]]:
    old, new = old or [], new or []
    sides = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in sides.items() if items}


def _step(data: Any, key: Any) -> Any:
    if isinstance(data, Mapping):
        return data[key] if key in data else data.get(yamlify_arg(key), _NOTHING)
    if not isinstance(data, list):
        return _NOTHING
    key = int(key) if str(key).lstrip("-").isdigit() else key
    found = next((item[key] for item in data if isinstance(item, dict) and key in item), _NOTHING)
    return data[key] if found is _NOTHING and isinstance(key, int) and -len(data) <= key < len(data) else found


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for step in key.split(delimiter) if isinstance(key, str) else key if isinstance(key, list) else [key]:
        data = _step(data, step)
        if data is _NOTHING:
            return default
    return data


def traverse_dict(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    try:
        for step in key.split(delimiter):
            data = data[step]
    except (KeyError, IndexError, TypeError):
        return default
    return data


def repack_dictlist(
    data: Any,
    strict: bool = False,
    recurse: bool = False,
    key_cb: Optional[Callable[[Any], Any]] = None,
    val_cb: Optional[Callable[[Any, Any], Any]] = None,
) -> Dict[Any, Any]:
    data, packed = yamlify_arg(data), {}
    if not isinstance(data, list) or (strict and not is_dictlist(data)):
        return {}
    for item in data:
        if isinstance(item, dict) and len(item) != 1:
            return {}
        key, value = next(iter(item.items())) if isinstance(item, dict) else (item, None)
        if recurse and is_dictlist(value):
            value = repack_dictlist(value, recurse=True)
        elif val_cb and isinstance(item, dict):
            value = val_cb(key, value)
        packed[key_cb(key) if key_cb else key] = value
    return packed


def _convert(data: Any, scalar: Callable[[Any], Any], keep: bool, preserve_tuples: bool) -> Any:
    if isinstance(data, Mapping):
        return {_convert(k, scalar, keep, True): _convert(v, scalar, keep, preserve_tuples) for k, v in data.items()}
    if isinstance(data, (list, tuple)):
        items = [_convert(item, scalar, keep, preserve_tuples) for item in data]
        return tuple(items) if preserve_tuples and isinstance(data, tuple) else items
    try:
        return scalar(data)
    except UnicodeError:
        if keep:
            return data
        raise


def decode(
    data: Any, encoding: Any = None, errors: str = "strict", keep: bool = False, preserve_tuples: bool = False, **_: Any
) -> Any:
    def scalar(value: Any) -> Any:
        return value.decode(encoding or "utf-8", errors) if isinstance(value, (bytes, bytearray)) else value

    return _convert(data, scalar, keep, preserve_tuples)


def encode(
    data: Any, encoding: Any = None, errors: str = "strict", keep: bool = False, preserve_tuples: bool = False, **_: Any
) -> Any:
    def scalar(value: Any) -> Any:
        return value.encode(encoding or "utf-8", errors) if isinstance(value, str) else value

    return _convert(data, scalar, keep, preserve_tuples)


decode_dict = decode_list = decode
encode_dict = encode_list = encode


def filter_falsey(data: Any, recurse_depth: int = 0, ignore_types: Any = ()) -> Any:
    def inner(value: Any) -> Any:
        return filter_falsey(value, recurse_depth - 1, ignore_types) if recurse_depth else value

    def is_kept(value: Any) -> bool:
        return bool(value) or isinstance(value, tuple(ignore_types))

    if isinstance(data, dict):
        return type(data)(pair for pair in zip(data, map(inner, data.values())) if is_kept(pair[1]))
    return type(data)(filter(is_kept, map(inner, data))) if is_iter(data) else data
