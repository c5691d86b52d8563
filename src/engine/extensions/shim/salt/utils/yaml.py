from collections import OrderedDict
from typing import Any

import yaml  # type: ignore[import-untyped]

from natron import codec
from natron.engine import ask

YAMLError = yaml.YAMLError


def safe_load(stream: Any) -> Any:
    """As an SLS file is read."""
    text = stream.read() if hasattr(stream, "read") else stream
    result = ask("read_yaml", text=text.decode() if isinstance(text, bytes) else text, as_salt=True)
    if "problem" in result:
        raise YAMLError(result["problem"])
    return result["data"]


def _sorted_like(data: Any, plain: Any) -> Any:
    if isinstance(plain, list) and isinstance(data, (list, tuple)):
        return list(map(_sorted_like, data, plain))
    if not isinstance(plain, dict):
        return plain
    pairs = [(key, _sorted_like(item, plain[key])) for key, item in zip(plain, data.values())]
    return dict(pairs if isinstance(data, OrderedDict) else sorted(pairs, key=lambda pair: pair[0]))


def safe_dump(data: Any, stream: Any = None, **kwargs: Any) -> Any:
    # The way there and back leaves only plain types, which is all that PyYAML's safe dumper takes.
    plain = codec.decode(codec.encode({"data": data}))["data"]
    # Salt sorts a plain dict's keys, and keeps an OrderedDict's as they are.
    if isinstance(data, OrderedDict):
        plain, kwargs = _sorted_like(data, plain), {"sort_keys": False, **kwargs}
    return yaml.safe_dump(plain, stream, **{"allow_unicode": True, "default_flow_style": None, **kwargs})


load, dump = safe_load, safe_dump
