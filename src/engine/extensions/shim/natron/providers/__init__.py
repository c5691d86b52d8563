"""Built-in states once more, for a tree that replaces the functions below them. natron's own never call those."""

from typing import Any, Dict, Optional

from natron import errors, loader

salt = loader.functions("modules")
Report = Dict[str, Any]


def report(name: str, result: Optional[bool], comment: str, changes: Any = None) -> Report:
    return {"name": name, "result": result, "comment": comment, "changes": changes or {}}


def refuse(given: Dict[str, Any], *names: str) -> None:
    for name in names:
        if given.get(name):
            raise errors.Refusal("unsupported", f"natron does not support '{name}' with a module of the tree's own")
