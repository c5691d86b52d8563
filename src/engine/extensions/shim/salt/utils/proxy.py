from typing import Any

from natron import proxy


def is_proxytype(opts: Any, proxytype: str) -> bool:
    return proxy.own_type() == proxytype
