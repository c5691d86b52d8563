from typing import Any, Dict, Set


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
