"""`__proxy__`. A job connects to its device when it first needs to, and disconnects when it ends."""

from typing import List, Optional

from natron import data, errors, loader
from natron.engine import ask, engine

_types: List[Optional[str]] = []


def own_type() -> Optional[str]:
    """`None` unless the job is for a device."""
    if not _types:
        _types.append(ask("proxy_type"))
    return _types[0]


def is_enabled(file: loader.Loaded) -> bool:
    """On a proxy, Salt loads only the grains that ask for it."""
    return own_type() is None or bool({"*", own_type()}.intersection(getattr(file.module, "__proxyenabled__", ())))


class Device(loader.Functions):
    def __init__(self) -> None:
        super().__init__("proxy")
        self._connected: Optional[loader.Loaded] = None

    def __getitem__(self, name: str) -> loader.Function:
        module, _, function = str(name).partition(".")
        if own_type() is None:
            raise KeyError(name)
        if module == own_type() and not self.modules_for(module):
            return self._built_in(function)
        found = super().__getitem__(name)
        if module == own_type() and function not in ("init", "shutdown"):
            self._connect(self.owner(name))
        return found

    def __bool__(self) -> bool:
        return own_type() is not None

    @staticmethod
    def _built_in(function: str) -> loader.Function:
        call = loader.built_in("modules", "device.call", only_built_in=True)
        return lambda *args, **kwargs: call(function, *args, **kwargs)

    def _connect(self, file: Optional[loader.Loaded]) -> None:
        if not file or file is self._connected:
            return
        if not {"init", "shutdown"}.issubset(file.functions):
            raise errors.Refusal("unsupported", f"{file.module.__file__} needs the functions init and shutdown")
        self.disconnect()
        # `init` may use `__proxy__` itself.
        self._connected = file
        is_connected = False
        try:
            is_connected = file.functions["init"](data.opts) is not False
        finally:
            self._connected = file if is_connected else None
        if not is_connected:
            raise errors.Refusal("execution", f"{own_type()}.init could not connect to the device")

    def disconnect(self) -> None:
        file, self._connected = self._connected, None
        try:
            if file:
                file.functions["shutdown"](data.opts)
        except Exception as error:
            engine.log("WARN", "The device's connection was not closed: " + errors.traceback_of(error))


device = loader.add_kind(Device())


def disconnect() -> None:
    device.disconnect()
