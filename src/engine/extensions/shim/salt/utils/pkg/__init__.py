import re
from typing import Any, Tuple

from natron.engine import engine
from salt.utils.data import is_true

# In `__context__`: whether the package lists are to be refreshed once in this job.
REFRESH = "pkg.is_refresh_due"


def split_comparison(version: str) -> Tuple[str, str]:
    found = re.match(r"(<=>|!=|>=|<=|>>|<<|<>|>|<|=)?\s?([^<>=]+)$", version)
    return (found.group(1) or "", found.group(2)) if found else ("", "")


def write_rtag(opts: Any) -> None:
    engine.context[REFRESH] = True


def clear_rtag(opts: Any) -> None:
    engine.context[REFRESH] = False


def check_refresh(opts: Any, refresh: Any = None) -> bool:
    return bool(is_true(refresh) or (engine.context.get(REFRESH) and refresh is not False))
