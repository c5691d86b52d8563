import json
from typing import Any

from salt.serializers import DeserializationError

available = True


def serialize(obj: Any, **options: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **options})


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    try:
        return (json.load if hasattr(stream_or_string, "read") else json.loads)(stream_or_string, **options)
    except ValueError as error:
        raise DeserializationError(error) from None
