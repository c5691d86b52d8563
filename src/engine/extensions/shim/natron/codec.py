"""Values as JSON. What JSON lacks becomes a map with one key, which starts with a NUL."""

import datetime
import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Mapping
from typing import Any, Dict

BYTES, PAIRS = "\0bytes", "\0pairs"


class Plain:
    """A value that is converted already, at a point where a failure could still be reported."""

    def __init__(self, value: Any) -> None:
        self.converted = plain(value)


def plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Plain):
        return value.converted
    if isinstance(value, (bytes, bytearray)):
        return {BYTES: b2a_base64(value).decode().rstrip()}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("\0") for key in value):
            return {key: plain(item) for key, item in value.items()}
        return {PAIRS: [[plain(key), plain(item)] for key, item in value.items()]}
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    # An IP network is iterable too, and may hold billions of addresses.
    is_collection = isinstance(value, Iterable) and type(value).__module__ != "ipaddress"
    return [plain(item) for item in value] if is_collection else str(value)


def _restore(entries: Dict[str, Any]) -> Any:
    if BYTES in entries:
        return a2b_base64(entries[BYTES])
    if PAIRS in entries:
        return {tuple(key) if isinstance(key, list) else key: item for key, item in entries[PAIRS]}
    return entries


def encode(message: Dict[str, Any]) -> bytes:
    return json.dumps(plain(message)).encode() + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(line.decode(), object_hook=_restore)
