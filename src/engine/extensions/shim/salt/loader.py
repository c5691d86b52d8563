from typing import Any

from natron import data, loader


def minion_mods(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("modules")


def utils(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("utils")


def serializers(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("serializers")


def grains(opts: Any, *args: Any, **kwargs: Any) -> Any:
    return data.grains.copy()
