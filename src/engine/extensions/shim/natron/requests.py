"""Takes the engine's requests."""

import builtins
import importlib
import io
import logging
import os
import socket
import sys
from typing import Any, BinaryIO, Dict

from natron import codec, data, errors, loader, proxy
from natron.engine import Message, engine

LEVELS = {"ERROR": logging.ERROR, "WARN": logging.WARNING, "INFO": logging.INFO, "DEBUG": 1}


class SaltLogger(logging.Logger):
    def trace(self, message: Any, *args: Any, **kwargs: Any) -> None:
        self.log(5, message, *args, **kwargs)

    garbage = profile = trace

    def _log(self, *args: Any, exc_info_on_loglevel: Any = None, once: bool = False, **kwargs: Any) -> None:
        super()._log(*args, **kwargs)


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            engine.log(next(name for name, least in LEVELS.items() if record.levelno >= least), self.format(record))
        except Exception:
            self.handleError(record)


class Printed(io.RawIOBase):
    """What a module prints goes to the engine."""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, written: Any) -> int:
        engine.log("PRINT", bytes(written).decode(errors="replace").rstrip("\n"))
        return len(written)


# The environment as the engine has it.
_shared = dict(os.environb)


def _tell_variables(message: Message) -> None:
    """What a module puts in `os.environ` holds for the commands that follow."""
    now: Dict[bytes, bytes] = vars(os.environb)["_data"]
    if now != _shared:
        changed = [name for name in {**_shared, **now} if now.get(name) != _shared.get(name)]
        message["variables"] = {os.fsdecode(name): os.environ.get(os.fsdecode(name)) for name in changed}
        _shared.clear()
        _shared.update(now)


def _follow_job(message: Message) -> None:
    if "environment" in message:
        for variables in (os.environb, _shared):
            variables.clear()
            variables.update(message["environment"])
    if "log_level" in message:
        logging.getLogger().setLevel(LEVELS.get(message["log_level"], logging.CRITICAL + 1))


def _perform(request: Message) -> Any:
    if request.get("reload"):
        proxy.disconnect()
        loader.reload()
    module, _, function = request["do"].partition(".")
    return codec.Plain(getattr(importlib.import_module("natron." + module), function)(**request["with"]))


def _handle(request: Message) -> Message:
    was_dry_run, data.opts.is_dry_run = data.opts.is_dry_run, request["test"]
    umask = None if request["umask"] is None else os.umask(request["umask"])
    raised, before = errors.Unsupported.raised, len(errors.Unsupported.raised)
    try:
        value = _perform(request)
        if raised[before:]:
            raise raised[before]
        return {"value": value}
    except BaseException as error:
        return {"error": errors.describe((*raised[before:], error)[0], request["machine"])}
    finally:
        if os.getpid() != engine.pid:
            os._exit(0)
        del raised[before:]
        data.opts.is_dry_run = was_dry_run
        if umask is not None:
            os.umask(umask)


def serve(connection: socket.socket, reader: BinaryIO) -> None:
    vars(builtins)["__salt_system_encoding__"] = "utf-8"
    logging.setLoggerClass(SaltLogger)
    logging.getLogger().addHandler(Forwarder())
    sys.stdout = sys.stderr = io.TextIOWrapper(io.BufferedWriter(Printed()), "utf-8", "replace", line_buffering=True)
    engine.connection, engine.reader, engine.handle = connection, reader, _handle
    engine.on_receive.append(_follow_job)
    engine.on_send.append(_tell_variables)
    engine.serve()
