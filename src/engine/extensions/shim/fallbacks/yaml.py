"""The everyday part of PyYAML, by natron's own reader and writer, for a Python that lacks it."""

from typing import Any, Optional

from natron import errors
from natron.engine import ask


class YAMLError(Exception):
    pass


class SafeLoader:
    pass


class SafeDumper:
    """natron writes no aliases, so a subclass may say the same."""


Loader = FullLoader = CLoader = CSafeLoader = SafeLoader
Dumper = CDumper = CSafeDumper = SafeDumper


def _need_pyyaml(what: str) -> errors.Unsupported:
    return errors.Unsupported(f"{what} needs PyYAML: No module named 'yaml'", "yaml")


def load(stream: Any, Loader: type = SafeLoader) -> Any:
    if Loader is not SafeLoader:
        raise _need_pyyaml("a loader of your own")
    text = stream.read() if hasattr(stream, "read") else stream
    result = ask("read_yaml", text=text.decode() if isinstance(text, bytes) else text, as_salt=False)
    if "problem" in result:
        raise YAMLError(result["problem"])
    return result["data"]


def dump(
    data: Any,
    stream: Any = None,
    Dumper: type = SafeDumper,
    default_flow_style: Optional[bool] = False,
    sort_keys: bool = True,
    indent: Optional[int] = None,
    allow_unicode: bool = False,
    explicit_start: bool = False,
    **others: Any,
) -> Any:
    own = [name for name in dir(Dumper) if not name.startswith("__") and name != "ignore_aliases"]
    for option in own + [name for name, value in others.items() if value is not None]:
        raise _need_pyyaml(f"`{option}`")
    text = ask("write_yaml", data=data, flow=default_flow_style, sort=sort_keys, indent=indent, unicode=allow_unicode)
    if explicit_start:
        is_block = isinstance(data, (dict, list)) and not text.startswith(("{", "["))
        text = ("---\n" if is_block else "--- ") + text
    if stream is None:
        return text
    stream.write(text)
    return None


safe_load = full_load = load
safe_dump = dump
