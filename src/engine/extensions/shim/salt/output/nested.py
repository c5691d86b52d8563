from collections.abc import Mapping
from typing import Any, Iterator


def _lines(value: Any, indent: str, prefix: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from [indent + "----------"] if indent else []
        for key in sorted(value, key=str):
            yield f"{indent}{prefix}{key}:"
            yield from _lines(value[key], indent + "    ")
    elif isinstance(value, (list, tuple)):
        for item in value:
            is_nested = isinstance(item, (Mapping, list, tuple))
            yield from [indent + "|_"] if is_nested else []
            yield from _lines(item, indent + "  " * is_nested, "" if isinstance(item, Mapping) else "- ")
    else:
        for number, line in enumerate(str(value).splitlines()):
            yield indent + (" " * len(prefix) if number else prefix) + line


def output(ret: Any, **kwargs: Any) -> str:
    return "\n".join(_lines(ret, " " * kwargs.get("nested_indent", 0)))
