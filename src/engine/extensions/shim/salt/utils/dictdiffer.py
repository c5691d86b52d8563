import functools
from typing import Any, Callable, Dict, Iterator, List, Set, Tuple


class DictDiffer:
    def __init__(self, current_dict: Dict[Any, Any], past_dict: Dict[Any, Any]) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> Set[Any]:
        return set(self.current_dict).difference(self.past_dict)

    def removed(self) -> Set[Any]:
        return set(self.past_dict).difference(self.current_dict)

    def unchanged(self) -> Set[Any]:
        return {key for key, value in self.past_dict.items() if (key, value) in self.current_dict.items()}

    def changed(self) -> Set[Any]:
        return set(self.past_dict).intersection(self.current_dict) - self.unchanged()


diff = DictDiffer


def deep_diff(old: Dict[Any, Any], new: Dict[Any, Any], ignore: Any = None) -> Dict[str, Any]:
    sides: Dict[str, Dict[Any, Any]] = {"old": {}, "new": {}}
    for key in {**old, **new}.keys() - DictDiffer(new, old).unchanged() - set(ignore or ()):
        both = {side: data[key] for side, data in (("old", old), ("new", new)) if key in data}
        if len(both) == 2 and all(isinstance(value, dict) for value in both.values()):
            both = {"old": {}, "new": {}, **deep_diff(both["old"], both["new"], ignore)}
        for side, value in both.items():
            sides[side][key] = value
    return {side: data for side, data in sides.items() if data}


class RecursiveDictDiffer:
    NONE_VALUE = "<_null_>"

    def __init__(
        self, past_dict: Dict[Any, Any], current_dict: Dict[Any, Any], ignore_missing_keys: bool = True
    ) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict
        # Each with its keys from the top down, its old value and its new one.
        self._changes = list(self._compare((), past_dict, current_dict, ignore_missing_keys))

    def _compare(self, path: Tuple[Any, ...], past: Any, current: Any, ignores_missing: bool) -> Iterator[Any]:
        for key in current if ignores_missing else {**current, **past}:
            old, new = past.get(key, self.NONE_VALUE), current.get(key, self.NONE_VALUE)
            if isinstance(old, dict) and isinstance(new, dict):
                yield from self._compare((*path, key), old, new, ignores_missing)
            elif old != new:
                yield (*path, key), old, new

    def _nested(self, leaf: Callable[[Any, Any], Any]) -> Dict[Any, Any]:
        top: Dict[Any, Any] = {}
        for path, old, new in self._changes:
            functools.reduce(lambda inner, key: inner.setdefault(key, {}), path[:-1], top)[path[-1]] = leaf(old, new)
        return top

    def _paths(self, separator: str, absent: Tuple[bool, bool]) -> List[str]:
        found = (path for path, *sides in self._changes if tuple(it == self.NONE_VALUE for it in sides) == absent)
        return sorted(separator.join(map(str, path)) for path in found)

    diffs = property(lambda self: self._nested(lambda old, new: {"new": new, "old": old}))
    old_values = property(lambda self: self._nested(lambda old, new: old))
    new_values = property(lambda self: self._nested(lambda old, new: new))

    def added(self, *, separator: str = ".") -> List[str]:
        return self._paths(separator, (True, False))

    def removed(self, *, separator: str = ".") -> List[str]:
        return self._paths(separator, (False, True))

    def changed(self, separator: str = ".") -> List[str]:
        return self._paths(separator, (False, False))


recursive_diff = RecursiveDictDiffer
