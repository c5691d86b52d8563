import re
from typing import Tuple


def split_comparison(version: str) -> Tuple[str, str]:
    found = re.match(r"(<=>|!=|>=|<=|>>|<<|<>|>|<|=)?\s?([^<>=]+)$", version)
    return (found.group(1) or "", found.group(2)) if found else ("", "")
