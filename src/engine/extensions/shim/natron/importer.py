"""Imports a tree's extensions, whose texts come from the engine. `_modules/a.py` is the module `_modules.a`."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional

from natron import errors
from natron.engine import ask

# Salt's own Python always has these, so modules import them without a thought, and often without need.
BUNDLED = (
    "requests",
    "urllib3",
    "jinja2",
    "msgpack",
    "psutil",
    "dateutil",
    "packaging",
    "cryptography",
    "OpenSSL",
    "zmq",
)


class Absent(ModuleType):
    """Stands for a bundled library that this Python lacks, or for a name in it, until it is used."""

    __path__: List[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        # An `except` clause needs a class, which nothing will raise.
        is_exception = name.endswith(("Error", "Exception", "Warning"))
        return type(name, (Exception,), {}) if is_exception else Absent(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise errors.Unsupported(f"No module named '{self.__name__.partition('.')[0]}'", self.__name__)

    __bool__ = __iter__ = __getitem__ = __str__ = __mro_entries__ = __call__


class Importer:
    def __init__(self) -> None:
        # By kind, then by the path below the kind's folder.
        self.origins: Dict[str, Dict[str, str]] = {}
        self.globals_for: Callable[[str], Dict[str, Any]] = lambda kind: {}
        self.imported: List[str] = []
        # Further globals for the modules of a kind.
        self.shared: Dict[str, Dict[str, Any]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        loader: Any = self
        top, _, below = name.partition(".")
        is_qualified = top.startswith("_") and top[1:] in self.origins
        # As in Salt, a module may import its neighbours by their bare names.
        for kind in [top[1:]] if is_qualified else ["utils", *errors.importing_kind()]:
            stem, origins = (below if is_qualified else name).replace(".", "/"), self.origins.get(kind, {})
            is_package = not stem or any(file.startswith(stem + "/") for file in origins)
            origin = origins.get(stem + "/__init__.py") or origins.get(stem + ".py")
            if origin or is_package:
                return ModuleSpec(name, loader, origin=origin, loader_state=kind, is_package=is_package)
        is_absent = (name in BUNDLED and not errors.is_in_try_block()) or isinstance(sys.modules.get(top), Absent)
        return ModuleSpec(name, loader, is_package=True) if is_absent else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        self.imported.append(spec.name)
        return (ModuleType if spec.loader_state else Absent)(spec.name)

    def exec_module(self, module: Any) -> None:
        kind, origin = module.__spec__.loader_state, module.__spec__.origin
        if not origin:
            return
        given = {**self.globals_for(kind), **self.shared.get(kind, {})}
        vars(module).update(given, __file__=origin)
        run(decode_source(ask("source", origin=origin)), origin, vars(module))
        # Modules give these a value of their own for linters, or as defaults.
        if vars(module)["__opts__"] is not given["__opts__"]:
            for key, default in dict(module.__opts__ or {}).items():
                given["__opts__"].setdefault(key, default)
        vars(module).update({name: it for name, it in given.items() if (kind, name) != ("grains", "__salt__")})

    def share(self, kind: str, names: Dict[str, Any]) -> Dict[str, Any]:
        """Gives these to the modules of a kind, loaded or not. Returns those before."""
        before, self.shared[kind] = self.shared.get(kind, {}), names
        for name in self.imported:
            if name.startswith(f"_{kind}.") and name in sys.modules:
                vars(sys.modules[name]).update(names)
        return before

    def forget(self) -> None:
        for name in self.imported:
            sys.modules.pop(name, None)
        self.imported = []


def run(text: str, origin: str, names: Dict[str, Any]) -> None:
    errors.remember_source(origin, text)
    exec(compile(text, origin, "exec", dont_inherit=True), names)


importer = Importer()
sys.meta_path.append(importer)
