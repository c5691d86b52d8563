import os
import shutil
from typing import Any, Iterable, Optional

USUAL = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/bin"
islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: Optional[str] = None) -> Optional[str]:
    return shutil.which(exe, path=f"{os.environ.get('PATH') or USUAL}:{USUAL}") if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, [exes] if isinstance(exes, str) else exes)), None)


def join(*parts: str, **kwargs: Any) -> str:
    """A later part that is absolute does not start the path anew."""
    return os.path.normpath(os.path.join(parts[0], *(part.lstrip("/") for part in parts[1:]))) if parts else ""


def check_or_die(command: str) -> None:
    from salt.exceptions import CommandNotFoundError

    if not which(command):
        raise CommandNotFoundError(f"'{command}' is not in the path")
