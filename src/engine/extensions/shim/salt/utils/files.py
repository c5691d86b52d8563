import contextlib
import fcntl
import os
import shutil
import tempfile
from typing import IO, Any, Iterator, Optional


def fopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    if "b" not in mode and len(args) < 2:
        kwargs = {"encoding": "utf-8", "newline": "", **kwargs}
    opened: IO[Any] = open(file, mode, *args, **kwargs)  # noqa: SIM115
    return opened


@contextlib.contextmanager
def flopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    # A file that is opened for writing must not be emptied before the lock is held.
    with fopen(file, mode.replace("w", "a"), *args, **kwargs) as opened:
        fcntl.flock(opened, fcntl.LOCK_SH if mode.strip("bt") == "r" else fcntl.LOCK_EX)
        if "w" in mode:
            opened.seek(0)
            opened.truncate()
        yield opened


@contextlib.contextmanager
def fpopen(file: Any, *args: Any, uid: int = -1, gid: int = -1, mode: Any = None, **kwargs: Any) -> Iterator[IO[Any]]:
    with fopen(file, *args, **kwargs) as opened:
        os.fchown(opened.fileno(), uid, gid)
        if mode is not None:
            os.fchmod(opened.fileno(), mode)
        yield opened


@contextlib.contextmanager
def set_umask(mask: Optional[int]) -> Iterator[None]:
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def get_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


def is_empty(filename: str) -> bool:
    return os.path.exists(filename) and os.path.getsize(filename) == 0


def normalize_mode(mode: Any) -> Optional[str]:
    return None if mode is None else str(mode).replace("0o", "0").strip("\"'").lstrip("0").zfill(4)


rename = os.rename
