import functools
import sys
from typing import Any, Callable, Dict, Optional

from natron import importer

Function = Callable[..., Any]


def depends(*dependencies: Any, fallback_function: Optional[Function] = None) -> Callable[[Function], Any]:
    """A function that lacks an import, or a condition, is not loaded."""
    known = sys._getframe(1).f_globals

    def is_met(dependency: Any) -> bool:
        if isinstance(dependency, str):
            return dependency in known and not isinstance(known[dependency], importer.Absent)
        return bool(dependency)

    def mark(function: Function) -> Function:
        # The loader asks once the whole file has run.
        vars(function).setdefault("natron_depends", []).append(lambda: all(map(is_met, dependencies)))
        vars(function)["natron_fallback"] = fallback_function
        return function

    return mark


def memoize(func: Function) -> Function:
    results: Dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembering
