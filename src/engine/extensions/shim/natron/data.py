"""`__opts__`, `__grains__` and `__pillar__`, each fetched when it is first read, and the running state's data."""

import copy
from collections.abc import MutableMapping
from typing import Any, Callable, Dict, Iterator, Optional

from natron.engine import Message, ask, engine


class Lazy(MutableMapping):  # type: ignore[type-arg]
    """Like the objects of Salt's loader, it is no real dict, and has `value()` for those who need one."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch
        self._value: Optional[Any] = None

    def value(self) -> Any:
        if self._value is None:
            self._value = self._fetch()
        return self._value

    def forget(self) -> None:
        self._value = None

    def copy(self) -> Any:
        return copy.copy(self.value())

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.value(), memo)

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.value()[key] = item

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        keys: Iterator[Any] = iter(self.value())
        return keys

    def __reversed__(self) -> Any:
        return reversed(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())


class Grains(Lazy):
    """Some grains take seconds to gather, so each is asked for alone. Any function may change them."""

    def __init__(self) -> None:
        super().__init__(lambda: {**ask("grains"), **self._assigned})
        self._assigned: Dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if self._value is not None:
            return self._value[key]
        return (self._assigned if key in self._assigned or not isinstance(key, str) else ask("grain", name=key))[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self._assigned[key] = item
        self.forget()


class Opts(Lazy):
    """`test` differs from state to state, and a module may set it for the calls that it makes."""

    is_dry_run = False
    # `isinstance` takes it for the dict that it is in Salt.
    __class__: Any = dict

    def value(self) -> Any:
        super().value()["test"] = self.is_dry_run
        return self._value

    def __getitem__(self, key: Any) -> Any:
        if key == "test":
            return self.is_dry_run
        if key == "cachedir":
            return ask("cachedir")
        return {"grains": grains, "pillar": pillar}[key] if key in ("grains", "pillar") else self.value()[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.value()[key] = item
        if key == "test":
            self.is_dry_run = bool(item)


grains, pillar, opts = Grains(), Lazy(lambda: ask("pillar")), Opts(lambda: ask("opts"))
NOTHING = object()


def own_value(function: str, args: Any) -> Any:
    """What `grains.get` or `pillar.get` finds here, where a module may have changed the data."""
    source = {"grains.get": grains._assigned, "pillar.get": pillar._value}.get(function)
    if not source or not args:
        return NOTHING
    from salt.utils.data import traverse_dict_and_list

    return traverse_dict_and_list(source, args[0], NOTHING)


def _note(message: Message) -> None:
    if message.get("has_new_pillar"):
        pillar.forget()
    if "do" in message or message.get("may_change_grains"):
        grains.forget()


engine.on_receive.append(_note)
engine.on_send.append(lambda message: message.update(test=opts.is_dry_run))
