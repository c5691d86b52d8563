"""`#!pydsl`: `state("motd").file.managed("/etc/motd").require(pkg="base")`."""

import hashlib
from typing import Any, Callable, Dict, List, Optional

from natron import errors, importer

REQUISITES = [
    "listen",
    "require",
    "watch",
    "prereq",
    "use",
    "listen_in",
    "require_in",
    "watch_in",
    "prereq_in",
    "use_in",
    "onchanges",
    "onfail",
]


class Function:
    def __init__(self, module: "Module") -> None:
        self.mod, self.name = module, ""
        self.arguments: List[Any] = []

    def __call__(self, *args: Any, **kwargs: Any) -> "Function":
        if args and callable(args[0]) and self.mod._name == "cmd" and self.name in ("call", "wait_call"):
            args, kwargs = (args[0].__name__,), {"func": args[0], "args": args[1:], "kws": kwargs}
        self.arguments += [{"name": args[0]}, *args[1:]] if args else []
        self.arguments += [{key: value} for key, value in kwargs.items()]
        return self

    def __getattr__(self, kind: str) -> Callable[..., "Function"]:
        if kind not in REQUISITES:
            raise AttributeError(kind)

        def add(*modules: Module, **ids: Any) -> Function:
            references = [(module._name, module._id) for module in modules] + list(ids.items())
            self.arguments += [{kind: [{module: str(id)}]} for module, id in references]
            return self

        return add


class Module:
    """One state module's part of an ID."""

    def __init__(self, name: str, id: str, sls: "Sls") -> None:
        self._name, self._id, self._sls = name, id, sls
        self._function: Optional[Function] = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self._function is None:
            self._function = Function(self)
            self._sls.follow(self._function)
        if name in REQUISITES:
            return getattr(self._function, name)
        if self._function.name not in ("", name):
            raise ValueError(f"the ID '{self._id}' has two functions of {self._name}")
        self._function.name = name
        return self._function

    def __call__(self, function: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, function)(*args, **kwargs)

    def __str__(self) -> str:
        return self._name


class Declaration:
    def __init__(self, id: str, sls: "Sls") -> None:
        self._id, self._sls = id, sls
        self._modules: Dict[str, Module] = {}

    def __getattr__(self, name: str) -> Module:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._modules.setdefault(name, Module(name, self._id, self._sls))

    __getitem__ = __getattr__

    def __call__(self, check: bool = True) -> Any:
        raise errors.Unsupported("pydsl cannot run a state while its file is rendered")

    def __str__(self) -> str:
        return self._id

    def _data(self) -> Dict[str, List[Any]]:
        functions = {name: module._function for name, module in self._modules.items()}
        return {name: ([it.name] if it.name else []) + it.arguments for name, it in functions.items() if it}


class Sls:
    def __init__(self, name: str) -> None:
        self.name, self.is_ordered = name, False
        self.declarations: Dict[str, Declaration] = {}
        self.extensions: Dict[str, Declaration] = {}
        self.includes: List[Any] = []
        self.last: Optional[Function] = None

    def set(self, ordered: bool = False) -> None:
        self.is_ordered = ordered

    def follow(self, function: Function) -> None:
        if self.is_ordered:
            if self.last:
                function.require(self.last.mod)
            self.last = function

    def state(self, id: Optional[str] = None) -> Declaration:
        # Salt's is random. This one is the same in each run.
        id = id or "." + hashlib.sha256(f"{self.name}:{len(self.declarations)}".encode()).hexdigest()[:32]
        return self.declarations.setdefault(id, Declaration(id, self))

    def include(self, *names: str, saltenv: Optional[str] = None, delayed: bool = False) -> Any:
        self.includes += [{saltenv: name} if saltenv else name for name in names]
        return Included() if len(names) == 1 else [Included() for _ in names]

    def extend(self, *functions: Function) -> None:
        for id in (function.mod._id for function in functions):
            self.extensions[id] = self.extensions.get(id) or self.declarations.pop(id)


class Included:
    def __getattr__(self, name: str) -> Any:
        raise errors.Unsupported(f"pydsl's include() does not give the other file's `{name}`")


def render(text: str, origin: str, given: Dict[str, Any]) -> Dict[str, Any]:
    sls = Sls(given["__sls__"])
    importer.run(text, origin, dict(given, __pydsl__=sls, state=sls.state, include=sls.include, extend=sls.extend))
    extras = {"include": sls.includes, "extend": {id: it._data() for id, it in sls.extensions.items()}}
    return {**{key: it for key, it in extras.items() if it}, **{id: it._data() for id, it in sls.declarations.items()}}
