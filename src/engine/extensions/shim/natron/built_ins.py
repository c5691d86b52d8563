"""natron's own functions and states, as the modules of a package."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, List, Optional

from natron import loader
from natron.engine import ask

QUIET = {"_run_quiet": "run", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}


class BuiltIn(ModuleType):
    """A function that natron lacks fails when it is called."""

    def __getattr__(self, function: str) -> loader.Function:
        if function.startswith("__"):
            raise AttributeError(function)
        _, kind, file = self.__name__.split(".")
        name = f"{ask('module_of', file=file)}.{QUIET.get(function, function.rstrip('_'))}"
        return loader.built_in(kind, name, only_built_in=True)


class Finder:
    def __init__(self, package: str) -> None:
        self.package = package

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        own: Any = self
        return ModuleSpec(name, own) if name.rpartition(".")[0] == self.package else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return BuiltIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """It has no code."""


def serve(package: str) -> List[str]:
    """Returns the package's `__path__`."""
    sys.meta_path.append(Finder(package))
    return []
