import os
from typing import Any


def booted(context: Any = None) -> bool:
    return os.path.isdir("/run/systemd/system")


has_scope = booted
