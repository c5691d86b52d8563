"""Runs the tree's states."""

import importlib
from typing import Any, Dict, Optional, Set

from natron import calls, data, loader
from natron.engine import ask, engine
from natron.importer import importer

_initialised: Set[str] = set()


def provider_state(name: str) -> Optional[Dict[str, Any]]:
    """Describes the version of a built-in state that works through `__salt__`, if there is one."""
    module, _, function = name.partition(".")
    own = vars(importlib.import_module("natron.providers." + module)) if module in ("pkg", "service") else {}
    if function not in own.get("__all__", ()):
        return None
    return calls.describe_function(own[function], "", "mod_watch" in own)


def run(name: str, kwargs: Dict[str, Any], low: Dict[str, Any], saltenv: str, is_reaction: bool) -> Any:
    module, _, function = name.partition(".")
    owner = loader.functions("states").owner(name)
    own = owner.functions if owner else vars(importlib.import_module("natron.providers." + module))
    running = {"__env__": saltenv, "__low__": low, "__user__": data.opts.get("user"), "__instance_id__": "natron"}
    running.update(__running__=data.Lazy(lambda: ask("running")), __lowstate__=data.Lazy(lambda: ask("lowstate")))
    outer = importer.share("states", running)
    try:
        if low.get("aggregate") and "mod_aggregate" in own:
            engine.log("WARN", f"natron does not call {module}.mod_aggregate, so each {name} runs by itself")
        if module not in _initialised and "mod_init" in own and own["mod_init"](low):
            _initialised.add(module)
        if is_reaction:
            return own["mod_watch"](
                **calls.accepted(own["mod_watch"], {"name": low["name"], **kwargs, "sfun": function})
            )
        return own[function](**kwargs)
    finally:
        importer.share("states", outer)
