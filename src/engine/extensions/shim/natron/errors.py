"""Exceptions to natron's errors, and back."""

import errno
import linecache
import os
import sys
from typing import Any, Dict, List, Optional

PACKAGES = {"dateutil": "dateutil", "dns": "dnspython", "OpenSSL": "openssl", "MySQLdb": "mysqldb"}


class Refusal(Exception):
    """An error in natron's own words, which needs no traceback."""

    def __init__(self, kind: str, message: str, hint: Optional[str] = None) -> None:
        super().__init__(message)
        self.kind, self.hint = kind, hint


class WrongCall(Exception):
    """The arguments do not fit the function's parameters."""


class LoadFailure(Exception):
    """A module did not load. Its own exception could be taken for something else, as a KeyError would."""


class Unsupported(BaseException):
    """natron lacks what was asked for. A module that caught this would go on with a wrong answer."""

    # Even a bare `except:` must not hide them, so the request fails at its end.
    raised: "List[Unsupported]" = []

    def __init__(self, message: str, module: Optional[str] = None) -> None:
        super().__init__(message)
        self.missing_module = module
        self.place = _users_place()
        self.raised.append(self)


def _is_ours(file: str) -> bool:
    return file.startswith(("<natron>", "<frozen importlib", "<string>"))


def _users_frame() -> Any:
    frame: Any = sys._getframe()
    while frame and _is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _users_place() -> str:
    frame = _users_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}: " if frame else ""


def is_in_try_block() -> bool:
    """Whether the user's code that is running has a plan for a failure. So has any library."""
    import ast

    frame = _users_frame()
    if not frame or not frame.f_globals.get("__name__", "").startswith("_"):
        return True
    nodes = ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename))))
    tried = (inner for node in nodes if isinstance(node, ast.Try) for part in node.body for inner in ast.walk(part))
    return any(getattr(node, "lineno", None) == frame.f_lineno for node in tried)


def remember_source(origin: str, text: str) -> None:
    linecache.cache[origin] = (len(text), None, text.splitlines(True), origin)


def traceback_of(error: BaseException) -> str:
    """With the user's frames alone."""
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    heading = ["Traceback (most recent call last):\n"] if frames else []
    lines = heading + traceback.format_list(frames) + traceback.format_exception_only(type(error), error)
    return "".join(lines).rstrip()


def missing_module(error: BaseException) -> Optional[str]:
    name: Optional[str] = error.name if isinstance(error, ImportError) else getattr(error, "missing_module", None)
    return name


def cure_for(module: str, machine: str) -> str:
    top = module.partition(".")[0]
    if top == "salt":
        return f"natron has only the common parts of Salt's package; do without it, or install Salt on {machine}"
    package = "python3-" + PACKAGES.get(top, top.lower())
    return f"install the module {top} for {sys.executable} on {machine}; its package may be called {package}"


def describe(error: BaseException, machine: str) -> Dict[str, Any]:
    error = error.args[0] if isinstance(error, LoadFailure) else error
    classes, missing = [kind.__name__ for kind in type(error).__mro__], missing_module(error)
    hint = missing and cure_for(missing, machine)
    if isinstance(error, Refusal):
        return {"kind": error.kind, "message": str(error), "hint": error.hint}
    if isinstance(error, WrongCall):
        return {"kind": "invalid_arguments", "message": str(error), "is_wrong_call": True}
    if isinstance(error, Unsupported):
        return {"kind": "unsupported", "message": error.place + str(error), "hint": hint}
    if "SaltInvocationError" in classes:
        return {"kind": "invalid_arguments", "message": str(error)}
    if {"CommandExecutionError", "CommandNotFoundError", "SaltRenderError"}.intersection(classes):
        return {"kind": "execution", "message": str(error)}
    return {"kind": "execution", "message": traceback_of(error), "hint": hint}


def exception_for(error: Dict[str, Any]) -> BaseException:
    from salt import exceptions

    kind, text = error["kind"], error["message"] + ("\nhint: " + error["hint"] if error["hint"] else "")
    if kind in ("unsupported", "interrupted", "read_only", "protocol", "unknown_function"):
        return Unsupported(text)
    return (exceptions.SaltInvocationError if kind == "invalid_arguments" else exceptions.CommandExecutionError)(text)


def as_salt_raises(error: Exception, function: str, args: Any) -> Exception:
    """Many of Salt's `file` functions let the system's error through, so modules catch that."""
    if not function.startswith("file.") or isinstance(error, TypeError) or not args:
        return error
    is_missing = isinstance(args[0], str) and not os.path.exists(args[0])
    both: Any = type(type(error).__name__, (type(error), FileNotFoundError if is_missing else OSError), {})
    made = both(str(error))
    made.errno = errno.ENOENT if is_missing else None
    both.__str__ = lambda self: str(error)
    return made  # type: ignore[no-any-return]


def importing_kind() -> List[str]:
    """The kind of the extension whose code is running, if it is one."""
    spec = _users_frame() and _users_frame().f_globals.get("__spec__")
    return [spec.loader_state] if isinstance(getattr(spec, "loader_state", None), str) else []
