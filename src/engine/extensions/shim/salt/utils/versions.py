import functools
import re
import sys
from typing import Any, Callable, List, Optional


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: Any = "") -> None:
        self.vstring = str(vstring)
        self.version = [int(it) if it.isdigit() else it for it in re.findall(r"\d+|[a-z]+|[^\da-z.]+", self.vstring)]

    def _key(self) -> List[Any]:
        return [part if isinstance(part, str) else str(part).zfill(32) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key() == type(self)(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < type(self)(other)._key()

    def __hash__(self) -> int:
        return hash(tuple(self._key()))

    def __str__(self) -> str:
        return self.vstring


class Version(LooseVersion):
    """Trailing zeros do not count, and `1.0rc1` comes before `1.0`."""

    STAGES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "c": 3, "pre": 3, "rc": 3, "": 4, "post": 5, "-": 5}
    FORM = r"v?(\d+(?:\.\d+)*)(?:[-._]?(dev|alpha|a|beta|b|c|pre|rc|post|-(?=\d))[-._]?(\d*))?(?:\+.*)?"

    def __init__(self, vstring: Any = "") -> None:
        super().__init__(vstring)
        found = re.fullmatch(self.FORM, self.vstring.strip().lower())
        if not found:
            raise ValueError(f"Invalid version: {self.vstring!r}")
        self.release = tuple(map(int, found.group(1).split(".")))
        self.major, self.minor, self.micro = (*self.release, 0, 0)[:3]
        significant = list(map(int, re.sub(r"(\.0+)+$", "", found.group(1)).split(".")))
        self._order = [significant, self.STAGES[found.group(2) or ""], int(found.group(3) or 0)]

    def _key(self) -> List[Any]:
        return self._order


parse = StrictVersion = Version


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> Optional[int]:
    if "" in (pkg1, pkg2):
        return None
    first, second = (LooseVersion(str(it).split(":", 1)[-1] if ignore_epoch else it) for it in (pkg1, pkg2))
    return (second < first) - (first < second)


def compare(
    ver1: Any = "",
    oper: str = "==",
    ver2: Any = "",
    cmp_func: Optional[Callable[..., Any]] = None,
    ignore_epoch: Any = False,
) -> bool:
    orders = {"<": [-1], "<=": [-1, 0], "==": [0], ">=": [0, 1], ">": [1], "!=": [-1, 1]}
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and max(-1, min(1, order)) in orders.get(oper, [])


def warn_until(version: Any, message: str, *args: Any, **kwargs: Any) -> None:
    import logging

    logging.getLogger(sys._getframe(1).f_globals["__name__"]).warning(message.replace("{version}", str(version)))


warn_until_date = warn_until
