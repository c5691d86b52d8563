"""`#!pyobjects`: `File.managed("/etc/motd", require=Pkg("base"))`."""

import ast
import builtins
import posixpath
import re
from types import SimpleNamespace
from typing import Any, Callable, Dict, List, NamedTuple

from natron import importer, loader

SALT_IMPORT = re.compile(r"^[ \t]*(?:import\s+(salt://\S+)|from\s+(salt://\S+)\s+import (.*?))[ \t\r]*$", re.MULTILINE)
REQUISITES = [
    kind + end for kind in ("listen", "onchanges", "onfail", "require", "watch", "use") for end in ("", "_in")
]


class Extension(NamedTuple):
    id: str


class Sls:
    def __init__(self) -> None:
        self.states: Dict[Any, Dict[str, Any]] = {}
        self.extensions: Dict[Any, Dict[str, Any]] = {}
        self.includes: List[str] = []
        # Those of the `with` blocks that are open.
        self.requisites: List[Requisite] = []

    def high_data(self) -> Dict[Any, Any]:
        extras = {"include": self.includes, "extend": self.extensions}
        return {**self.states, **{key: value for key, value in extras.items() if value}}


# An imported file's functions declare into the file that calls them.
_open: List[Sls] = []


class Requisite:
    def __init__(self, kind: str, module: str, id: Any) -> None:
        self.kind, self.module, self.id = kind, module, id

    def __call__(self) -> Dict[str, Any]:
        return {self.module: self.id}

    def __enter__(self) -> None:
        _open[-1].requisites.append(self)

    def __exit__(self, *details: Any) -> None:
        _open[-1].requisites.pop()


class State(Requisite):
    """A declared state, which also serves as a `require` on itself."""

    @property
    def requisite(self) -> Requisite:
        return self


class StateModule:
    def __init__(self, module: str) -> None:
        self._module = module

    def __call__(self, id_: Any, requisite: str = "require") -> Requisite:
        return Requisite(requisite, self._module, id_)

    def __getattr__(self, function: str) -> Callable[..., State]:
        if function.startswith("_"):
            raise AttributeError(function)
        return lambda id_, **arguments: self._declare(f"{self._module}.{function}", id_, arguments)

    def _declare(self, function: str, id_: Any, arguments: Dict[str, Any]) -> State:
        sls = _open[-1]
        section, id_ = (sls.extensions, id_.id) if isinstance(id_, Extension) else (sls.states, id_)
        if function in section.setdefault(id_, {}):
            raise ValueError(f"the ID '{id_}' has {function} twice")
        for kind in set(REQUISITES).intersection(arguments):
            given = arguments[kind]
            listed = given if isinstance(given, (list, tuple, set)) else [given]
            arguments[kind] = [it() if isinstance(it, Requisite) else it for it in listed]
        for requisite in sls.requisites:
            arguments.setdefault(requisite.kind, []).append(requisite())
        section[id_][function] = [{key: arguments[key]} for key in sorted(arguments)]
        return State("require", self._module, id_)


class Map:
    """A subclass takes the attributes of each inner class that a grain matches, then those of pillar key `merge`."""

    def __init_subclass__(cls) -> None:
        salt, order = loader.functions("modules"), list(getattr(cls, "priority", ()))
        cases = [
            (getattr(it, "__grain__", "os_family"), name, it) for name, it in vars(cls).items() if _is_case(name, it)
        ]
        cases.sort(key=lambda case: order.index(case[0]) if case[0] in order else len(order))
        values = {}
        for grain, name, case in cases:
            if salt["grains.get"](grain) == getattr(case, "__match__", name):
                values.update({key: value for key, value in vars(case).items() if not key.startswith("_")})
        if hasattr(cls, "merge"):
            values.update(salt["pillar.get"](cls.merge) or {})
        for key, value in values.items():
            setattr(cls, key, value)


def _is_case(name: str, value: Any) -> bool:
    return isinstance(value, type) and not name.startswith("_")


def _state_modules(text: str, origin: str) -> Dict[str, StateModule]:
    """Any name such as `SshAuth` that is unknown, so that a file compiles alike whichever states natron has."""
    names = {node.id for node in ast.walk(ast.parse(text, origin)) if isinstance(node, ast.Name)}
    wanted = [name for name in names if re.fullmatch(r"([A-Z][a-z0-9]+)+", name) and not hasattr(builtins, name)]
    return {name: StateModule(re.sub(r"\B(?=[A-Z])", "_", name).lower()) for name in wanted}


def _run(text: str, origin: str, given: Dict[str, Any]) -> Dict[str, Any]:
    # Line numbers stay as they are.
    python, imported = SALT_IMPORT.sub("", text), {}
    for whole, source, listed in SALT_IMPORT.findall(text):
        names = _import(whole or source, given)
        if whole:
            imported[posixpath.splitext(posixpath.basename(whole))[0]] = SimpleNamespace(**names)
        for name, _, alias in (item.strip().partition(" as ") for item in listed.split(",") if item.strip()):
            if name.strip() not in names:
                raise ImportError(f"{origin}: {source} has no '{name}'")
            imported[alias.strip() or name] = names[name.strip()]
    own = {**_state_modules(python, origin), **given, **imported}
    importer.run(python, origin, own)
    return own


def _import(source: str, given: Dict[str, Any]) -> Dict[str, Any]:
    text = given["__salt__"]["cp.get_file_str"](source, given["__env__"])
    if not isinstance(text, str):
        raise ImportError(f"Could not find the file '{source}'")
    # The states that it declares while it loads are dropped.
    _open.append(Sls())
    try:
        return _run(text, source, given)
    finally:
        _open.pop()


def render(text: str, origin: str, given: Dict[str, Any]) -> Dict[Any, Any]:
    salt = given["__salt__"]
    getters = {name: loader.built_in("modules", name + ".get") for name in ("pillar", "grains", "mine", "config")}
    own = {"salt": salt, "Map": Map, "extend": Extension, "include": lambda *names: _open[-1].includes.extend(names)}
    _open.append(Sls())
    try:
        _run(text, origin, {**getters, **own, **given})
        return _open[-1].high_data()
    finally:
        _open.pop()
