"""Salt's loader: `__virtual__`, `__func_alias__`, and the mappings `__salt__`, `__states__` and their kin."""

import functools
import importlib
import site
import sys
from collections.abc import MutableMapping
from types import FunctionType
from typing import Any, Callable, Dict, Iterator, List, Optional, TypeVar

from natron import data, errors
from natron.engine import ask, engine
from natron.importer import importer

Function = Callable[..., Any]


class Loaded:
    """One file, as the loader sees it."""

    def __init__(self, kind: str, stem: str) -> None:
        self.module = importlib.import_module(f"_{kind}.{stem}")
        self.names: List[str] = []
        self.functions: Dict[str, Function] = {}
        # Why its `__virtual__` declined.
        self.reason: Optional[str] = None
        own = vars(self.module)
        if isinstance(own.get("__init__"), FunctionType):
            own["__init__"](data.opts)
        verdict = own["__virtual__"]() if "__virtual__" in own else stem
        if isinstance(verdict, tuple):
            verdict, self.reason = verdict[0], str(verdict[1])
        if not verdict:
            self.reason = f"'{stem}' __virtual__ returned False" + (f": {self.reason}" if self.reason else "")
            return
        name = own.get("__virtualname__", stem if verdict is True else verdict) if verdict != stem else stem
        self.names, self.reason = [name, *own.get("__virtual_aliases__", ())], None
        for attribute in own.get("__load__") or own.get("__all__") or sorted(own):
            function = own.get(attribute)
            if not all(is_met() for is_met in getattr(function, "__dict__", {}).get("natron_depends", ())):
                function = vars(function)["natron_fallback"]
            is_function = isinstance(function, (FunctionType, functools.partial))
            if is_function and function and not attribute.startswith("_") and not _is_imported(function):
                self.functions[own.get("__func_alias__", {}).get(attribute, attribute)] = function


def _is_imported(function: Any) -> bool:
    home = getattr(getattr(function, "func", function), "__module__", None) or ""
    return not home.startswith("_")


_loaded: Dict[str, Optional[Loaded]] = {}


def load(kind: str, stem: str) -> Optional[Loaded]:
    """`None` while the file is still loading: its `__virtual__` may ask for the module that it replaces."""
    key = f"{kind}.{stem}"
    if key not in _loaded:
        _loaded[key] = None
        try:
            _loaded[key] = Loaded(kind, stem)
        except BaseException:
            del _loaded[key]
            raise
    return _loaded[key]


def built_in(kind: str, name: str, only_built_in: bool = False) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        kwargs = {key: value for key, value in kwargs.items() if not key.startswith("__pub_")}
        own = data.own_value(name, args) if kwargs.keys() <= {"default"} and len(args) < 3 else data.NOTHING
        if own is not data.NOTHING:
            return own
        try:
            return ask("call", kind=kind, name=name, args=args, kwargs=kwargs, only_built_in=only_built_in)
        except Exception as error:
            raise errors.as_salt_raises(error, name, args) from None

    call.__name__ = name.rpartition(".")[2]
    return call


class Functions(MutableMapping):  # type: ignore[type-arg]
    """The functions of one kind, by name. The tree's come before natron's."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._found: Dict[str, Function] = {}

    def modules_for(self, name: str, failures: Optional[List[Exception]] = None) -> List[Loaded]:
        """Given a list for the `failures`, it goes on past the files that do not load."""
        files = []
        for stem in ask("candidates", kind=self.kind, name=name):
            try:
                files.append(load(self.kind, stem))
            except Exception as failure:
                if failures is None:
                    raise
                failures.append(failure)
        return [file for file in files if file]

    def owner(self, name: str) -> Optional[Loaded]:
        """A file that does not load is an error, unless another has the function."""
        module, _, function = name.partition(".")
        failures: List[Exception] = []
        for file in self.modules_for(name, failures):
            if module in file.names and function in file.functions:
                return file
        if failures:
            raise errors.LoadFailure(failures[0])
        return None

    def __getitem__(self, name: str) -> Function:
        if name in self._found:
            return self._found[name]
        owner = self.owner(name) if isinstance(name, str) and "." in name else None
        if owner:
            return self._found.setdefault(name, owner.functions[name.partition(".")[2]])
        if self.kind in ("utils", "serializers") and isinstance(name, str):
            return self._of_salt(name)
        if isinstance(name, str) and ask("offers", kind=self.kind, name=name):
            return built_in(self.kind, name)
        raise KeyError(name)

    def _of_salt(self, name: str) -> Function:
        module, _, function = name.partition(".")
        try:
            found: Function = getattr(importlib.import_module(f"salt.{self.kind}.{module}"), function)
        except (ImportError, AttributeError):
            raise KeyError(name) from None
        return found

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return Module(self, module)

    def __setitem__(self, name: str, function: Function) -> None:
        self._found[name] = function

    def __delitem__(self, name: str) -> None:
        del self._found[name]

    def own_names(self, module: str = "") -> List[str]:
        failures: List[Exception] = []
        files = self.modules_for(module, failures)
        for failure in failures:
            engine.log("WARN", "A module is left out: " + errors.traceback_of(failure))
        return sorted({f"{name}.{function}" for it in files for name in it.names for function in it.functions})

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self.own_names(), *ask("names", kind=self.kind)}))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __bool__(self) -> bool:
        return True

    def value(self) -> "Functions":
        return self


class Module:
    """`salt.cmd.run` for `salt["cmd.run"]`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Function:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError:
            raise AttributeError(f"'{self._name}.{function}' is not available") from None


_functions: Dict[str, Functions] = {}


def functions(kind: str) -> Functions:
    return _functions.setdefault(kind, Functions(kind))


Kind = TypeVar("Kind", bound=Functions)


def add_kind(mapping: Kind) -> Kind:
    _functions[mapping.kind] = mapping
    return mapping


def globals_for(kind: str) -> Dict[str, Any]:
    return {
        "__salt__": functions("runners" if kind == "runners" else "modules"),
        "__states__": functions("states"),
        "__utils__": functions("utils"),
        "__serializers__": functions("serializers"),
        "__runner__": functions("runners"),
        "__grains__": data.grains,
        "__pillar__": data.pillar,
        "__opts__": data.opts,
        "__context__": engine.context,
        "__proxy__": functions("proxy"),
    }


def reload() -> None:
    """A state may have installed what a module needs."""
    if importer.origins:
        site.main()
        sys.modules.pop("yaml", None)
    importer.origins = ask("files")
    importer.forget()
    importlib.invalidate_caches()
    _loaded.clear()
    for mapping in _functions.values():
        mapping._found.clear()


importer.globals_for = globals_for
