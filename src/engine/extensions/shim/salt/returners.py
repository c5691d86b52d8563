from typing import Any, Dict, Optional

from natron import loader


def get_returner_options(
    virtualname: str = "", ret: Optional[Dict[str, Any]] = None, attrs: Optional[Dict[str, str]] = None, **kwargs: Any
) -> Dict[str, Any]:
    """Each setting comes from `ret_kwargs`, the profile that `ret_config` names, the returner's own, or `defaults`."""
    option, ret = loader.functions("modules")["config.get"], ret or {}
    prefixes = [f"{ret['ret_config']}.{virtualname}"] if ret.get("ret_config") else []
    options = dict(kwargs.get("defaults") or {})
    for name, key in (attrs or {}).items():
        paths = [f"{prefix}{mark}{key}" for prefix in [*prefixes, virtualname] for mark in ".:"]
        found = [value for value in (option(path, None) for path in paths) if value is not None]
        options.update({name: found[0]} if found else {})
    return {**options, **(ret.get("ret_kwargs") or {})}
