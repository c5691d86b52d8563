from typing import Any, Dict

from natron import data, loader

BY_ID = ("compound", "glob", "list", "pcre")


def minion_mods(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("modules")


def utils(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("utils")


def serializers(opts: Any, *args: Any, **kwargs: Any) -> loader.Functions:
    return loader.functions("serializers")


def grains(opts: Any, *args: Any, **kwargs: Any) -> Any:
    return data.grains.copy()


def matchers(opts: Any, *args: Any, **kwargs: Any) -> Dict[str, loader.Function]:
    def matcher(kind: str) -> loader.Function:
        own = {"minion_id": opts.get("id")} if kind in BY_ID else {}
        return lambda tgt, **ignored: loader.built_in("modules", "match." + kind, only_built_in=True)(tgt, **own)

    return {kind + "_match.match": matcher(kind) for kind in (*BY_ID, "grain", "grain_pcre", "ipcidr", "pillar")}
