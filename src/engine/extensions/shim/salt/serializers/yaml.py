from typing import Any

from salt.serializers import DeserializationError
from salt.utils import yaml

available = True


def serialize(obj: Any, **options: Any) -> str:
    text: str = yaml.dump(obj, **{"allow_unicode": False, **options})
    return text[: -len("\n...\n")] if text.endswith("\n...\n") else text[:-1]


def deserialize(stream_or_string: Any) -> Any:
    try:
        return yaml.safe_load(stream_or_string)
    except yaml.YAMLError as error:
        raise DeserializationError(error) from None
