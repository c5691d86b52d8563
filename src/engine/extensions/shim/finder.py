"""Imports the shim from memory, so that nothing is written to the host's disk."""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, Dict, Optional


class Partial(ModuleType):
    """A module of Salt's, or a library that Salt brings, of which natron has only a part."""

    def __getattr__(self, name: str) -> Any:
        whole = f"{self.__name__}.{name}"
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            return importlib.import_module(whole)
        except ImportError:
            error: Any = AttributeError(f"natron does not provide {whole}")
            error.missing_module = whole
            raise error from None


class ShimFinder:
    def __init__(self, sources: Dict[str, str], folder: str) -> None:
        self.sources, self.folder = sources, folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        stem, top = self.folder + name.replace(".", "/"), name.partition(".")[0]
        if not self.folder and top not in ("natron", "salt"):
            return None
        # Where Salt's own package is, it serves for all, since its parts do not fit ours.
        if name == "salt" and getattr(PathFinder.find_spec("salt"), "has_location", False):
            self.sources = {file: text for file, text in self.sources.items() if not file.startswith("salt/")}
        for file, is_package in ((stem + ".py", False), (stem + "/__init__.py", True)):
            if file in self.sources:
                loader: Any = self
                return ModuleSpec(name, loader, origin=file, is_package=is_package)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return (ModuleType if spec.name.startswith("natron") else Partial)(spec.name)

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.origin
        exec(compile(self.sources[file], "<natron>/" + file, "exec"), vars(module))


def install(sources: Dict[str, str]) -> None:
    sys.meta_path.insert(0, ShimFinder(sources, ""))
    sys.meta_path.append(ShimFinder(sources, "fallbacks/"))
