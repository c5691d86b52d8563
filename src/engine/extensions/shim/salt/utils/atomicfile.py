import contextlib
import os
import tempfile
from typing import IO, Any, Iterator


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    if not mode.startswith("w"):
        raise TypeError("an atomic file can only be written anew")
    descriptor, draft = tempfile.mkstemp(prefix=".___atomic_write", dir=os.path.dirname(filename) or ".")
    try:
        with open(descriptor, mode, encoding=None if "b" in mode else "utf-8") as file:
            yield file
        if os.path.isfile(filename):
            old = os.stat(filename)
            os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, old.st_mode)
        os.replace(draft, filename)
    except BaseException:
        os.unlink(draft)
        raise
