import difflib
import fnmatch
import re
from typing import Any, Optional


def to_bytes(s: Any, encoding: Optional[str] = None, errors: str = "strict") -> bytes:
    if not isinstance(s, (str, bytes, bytearray)):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: Any, encoding: Optional[str] = None, errors: str = "strict", normalize: bool = False) -> str:
    import unicodedata

    text = s if isinstance(s, str) else to_bytes(s).decode(encoding or "utf-8", errors)
    return unicodedata.normalize("NFC", text) if normalize else text


to_unicode = to_str


def to_num(text: Any) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


def to_none(text: Any) -> Any:
    return text if str(text).strip() else None


def is_quoted(value: Any) -> str:
    return value[0] if isinstance(value, str) and value[:1] == value[-1:] and value.startswith(("'", '"')) else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def is_hex(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch("(0[xX])?[0-9a-fA-F]+", value) is not None


def expr_match(line: str, expr: str) -> bool:
    try:
        return fnmatch.fnmatch(line, expr) or re.fullmatch(expr, line) is not None
    except re.error:
        return False


def get_diff(a: Any, b: Any, *args: Any, **kwargs: Any) -> str:
    old, new = ([to_str(line) for line in lines] for lines in (a, b))
    return "".join(difflib.unified_diff(old, new, *args, **kwargs))
