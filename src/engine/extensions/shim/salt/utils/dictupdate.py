import copy
from collections.abc import Mapping
from typing import Any

from natron.engine import ask


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("Cannot update using non-dict types in dictupdate.update()")
    target: Any = dest
    for key, value in upd.items():
        old = target.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = update(old, value, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(value, list):
            value = copy.deepcopy(old) + [item for item in value if item not in old]
        target[key] = value
    return dest


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    if strategy in ("smart", "recurse"):
        return merge_recurse(obj_a, obj_b, merge_lists)
    arguments = {"strategy": strategy, "merge_lists": merge_lists}
    return ask("call", kind="modules", name="slsutil.merge", args=[obj_a, obj_b], kwargs=arguments, only_built_in=True)


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge_overwrite(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return merge(obj_a, obj_b, "overwrite", merge_lists=merge_lists)


def _parent(data: Any, keys: str, delimiter: str) -> Any:
    *above, last = keys.split(delimiter)
    for key in above:
        if not isinstance(data.get(key), dict):
            data[key] = {}
        data = data[key]
    return data, last


def set_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    parent, key = _parent(in_dict, keys, delimiter)
    parent[key] = value
    return in_dict


def update_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    parent, key = _parent(in_dict, keys, delimiter)
    parent[key] = {**(parent.get(key) or {}), **value}
    return in_dict


def extend_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    parent, key = _parent(in_dict, keys, delimiter)
    parent[key] = [*(parent.get(key) or []), *value]
    return in_dict


def append_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    return extend_dict_key_value(in_dict, keys, [value], delimiter)


def merge_list(obj_a: Any, obj_b: Any) -> Any:
    return {key: [value, obj_b[key]] if key in obj_b else value for key, value in obj_a.items()}
