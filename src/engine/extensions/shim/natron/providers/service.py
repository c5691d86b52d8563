"""`service` states on a tree's own `service` module."""

import time
from typing import Any, List, Optional

from natron import data
from natron.providers import Report, refuse, report, salt

__all__ = ["dead", "disabled", "enabled", "running"]


def _is_running(name: str, sig: Optional[str]) -> bool:
    return bool(salt["service.status"](name, sig) if sig else salt["service.status"](name))


def _converge(name: str, runs: Optional[bool], enable: Optional[bool], sig: Optional[str], delay: Any) -> Report:
    def steps() -> List[str]:
        needed = ["start" if runs else "stop"] if runs is not None and _is_running(name, sig) != runs else []
        is_right = enable is None or bool(salt["service.enabled"](name)) == bool(enable)
        return needed + ([] if is_right else ["enable" if enable else "disable"])

    before = steps()
    if not before:
        return report(name, True, f"The service {name} is in the correct state")
    if data.opts["test"]:
        return report(name, None, f"Service {name} is set to {' and '.join(before)}")
    for step in before:
        salt["service." + step](name)
    time.sleep(float(delay or 0))
    after = steps()
    changes = {name: True} if after != before else {}
    if after:
        return report(name, False, f"Service {name} failed to {' and '.join(after)}", changes)
    # Enabling a service does not stand for the restart that a watched change asks for.
    done = report(name, True, f"Service {name} was told to {' and '.join(before)}", changes)
    return done if "start" in before else dict(done, force_mod_watch=True)


def running(
    name: str, enable: Optional[bool] = None, sig: Optional[str] = None, init_delay: Any = None, **kwargs: Any
) -> Report:
    refuse(kwargs, "unmask", "unmask_runtime", "no_block")
    return _converge(name, True, enable, sig, init_delay)


def dead(
    name: str, enable: Optional[bool] = None, sig: Optional[str] = None, init_delay: Any = None, **kwargs: Any
) -> Report:
    refuse(kwargs, "no_block")
    return _converge(name, False, enable, sig, init_delay)


def enabled(name: str, **kwargs: Any) -> Report:
    return _converge(name, None, True, None, None)


def disabled(name: str, **kwargs: Any) -> Report:
    return _converge(name, None, False, None, None)


def mod_watch(name: str, sfun: str, sig: Optional[str] = None, reload: bool = False, **kwargs: Any) -> Report:
    refuse(kwargs, "full_restart", "force")
    if sfun not in ("running", "dead"):
        return report(name, False, f"Unable to trigger watch for service.{sfun}")
    if sfun == "dead":
        return dead(name, sig=sig)
    step = "start" if not _is_running(name, sig) else "reload" if reload and "service.reload" in salt else "restart"
    if data.opts["test"]:
        return report(name, None, f"Service is set to {step}")
    is_done = bool(salt["service." + step](name))
    return report(name, is_done, f"Service {step}ed" if is_done else f"Failed to {step} the service", {name: is_done})
