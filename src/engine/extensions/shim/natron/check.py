"""Reads a file for `natron doctor`, without running it."""

import ast
import importlib.util
import re
import sys
from typing import Any, Dict, Iterator, List, Optional, Set

from natron import importer


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _unguarded(node: ast.AST) -> Iterator[Any]:
    """Leaves out what the file is ready to do without, and what is for Windows."""
    yield node
    skipped: List[Any] = []
    if isinstance(node, ast.Try) and any(isinstance(it, (ast.Import, ast.ImportFrom)) for it in node.body):
        skipped = [*node.body, *node.handlers]
    if isinstance(node, ast.If) and re.search("is_windows|TYPE_CHECKING", ast.dump(node.test)):
        skipped = node.body
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from _unguarded(child)


def _lacking_in_salt(name: str) -> Optional[str]:
    parts = name.split(".")
    found = importlib.import_module("salt")
    for count, part in enumerate(parts[1:], 2):
        if not isinstance(found, type(sys)) or part == "*":
            break
        if not hasattr(found, part):
            return ".".join(parts[:count])
        found = getattr(found, part)
    return None


def _is_standard(top: str) -> bool:
    if hasattr(sys, "stdlib_module_names"):
        return top in sys.stdlib_module_names
    origin = getattr(importlib.util.find_spec(top), "origin", None)
    return origin is not None and "-packages" not in origin


def check(text: str, origin: str) -> List[Dict[str, Any]]:
    """Each finding has a `line`, a `name`, and a `kind`: syntax, salt or library."""
    try:
        tree = ast.parse(re.sub(r"(?m)^[ \t]*(import|from)\s+salt://.*", "", text), origin)
    except (SyntaxError, ValueError) as error:
        return [{"kind": "syntax", "line": getattr(error, "lineno", 1), "name": getattr(error, "msg", str(error))}]
    own = {re.split("[/.]", path)[0] for files in importer.importer.origins.values() for path in files}
    findings: List[Dict[str, Any]] = []
    seen: Set[str] = set()
    imports_salt = re.search(r"(?m)^\s*import salt\b", text)
    for node in _unguarded(tree):
        names = [_dotted(node)] if imports_salt and _dotted(node).startswith("salt.") else []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for name in names:
            top = name.partition(".")[0]
            lacking = _lacking_in_salt(name) if top == "salt" else None if top in own or _is_standard(top) else top
            if lacking and lacking not in seen and not lacking.startswith("salt.utils.win"):
                seen.add(lacking)
                findings.append({"kind": "salt" if top == "salt" else "library", "line": node.lineno, "name": lacking})
    return findings
