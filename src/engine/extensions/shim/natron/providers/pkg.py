"""`pkg` states on a tree's own `pkg` module."""

import fnmatch
from typing import Any, Callable, Dict, List, Optional

from natron import data
from natron.providers import Report, refuse, report, salt

__all__ = ["installed", "latest", "purged", "removed"]
Wanted = Dict[str, Optional[str]]


def _wanted(name: str, version: Any, pkgs: Optional[List[Any]]) -> Wanted:
    wanted: Wanted = {}
    for item in [{name: version}] if pkgs is None else pkgs:
        for package, number in (item if isinstance(item, dict) else {item: None}).items():
            wanted[package] = None if number is None else str(number)
            refuse({"a range of versions": str(number).startswith(("<", ">", "!"))}, "a range of versions")
    return wanted


def _installed(wanted: Wanted, **options: Any) -> List[str]:
    present = salt["pkg.list_pkgs"](versions_as_list=True, **options)

    def is_there(package: str, pattern: Optional[str]) -> bool:
        versions = present.get(package, [])
        versions = versions.split(",") if isinstance(versions, str) else versions
        return bool(fnmatch.filter(versions, (pattern or "*").lstrip("=")))

    return [package for package, pattern in wanted.items() if is_there(package, pattern)]


def _converge(name: str, verb: str, lacking: Callable[[], List[str]], change: Callable[[List[str]], Any]) -> Report:
    before = lacking()
    if not before:
        return report(name, True, f"All specified packages are already {verb}")
    if data.opts["test"]:
        pending = {package: {"old": "", "new": verb} for package in before}
        return report(name, None, f"The following packages would be {verb}: {', '.join(before)}", pending)
    changes, after = change(before), lacking()
    if after:
        return report(name, False, f"The following packages were not {verb}: {', '.join(after)}", changes)
    return report(name, True, f"The following packages were {verb}: {', '.join(before)}", changes)


def installed(name: str, version: Any = None, pkgs: Optional[List[Any]] = None, **kwargs: Any) -> Report:
    refuse(kwargs, "sources", "hold", "reinstall", "pkg_verify", "allow_updates")
    wanted = _wanted(name, version, pkgs)
    refuse({"version: latest": "latest" in wanted.values()}, "version: latest")

    def install(packages: List[str]) -> Any:
        return salt["pkg.install"](
            name=None, pkgs=[{it: wanted[it]} if wanted[it] else it for it in packages], **kwargs
        )

    return _converge(name, "installed", lambda: sorted(set(wanted).difference(_installed(wanted))), install)


def latest(name: str, pkgs: Optional[List[Any]] = None, refresh: bool = True, **kwargs: Any) -> Report:
    wanted = _wanted(name, None, pkgs)
    if refresh and not data.opts["test"] and "pkg.refresh_db" in salt:
        salt["pkg.refresh_db"]()

    def outdated() -> List[str]:
        present = _installed(wanted)
        return [it for it in wanted if it not in present or salt["pkg.latest_version"](it, refresh=False)]

    return _converge(name, "up-to-date", outdated, lambda names: salt["pkg.install"](name=None, pkgs=names, **kwargs))


def removed(name: str, version: Any = None, pkgs: Optional[List[Any]] = None, **kwargs: Any) -> Report:
    wanted = _wanted(name, version, pkgs)
    return _converge(
        name, "removed", lambda: _installed(wanted), lambda it: salt["pkg.remove"](name, pkgs=it, **kwargs)
    )


def purged(name: str, version: Any = None, pkgs: Optional[List[Any]] = None, **kwargs: Any) -> Report:
    wanted = _wanted(name, version, pkgs)
    return _converge(name, "purged", lambda: _installed(wanted), lambda it: salt["pkg.purge"](name, pkgs=it, **kwargs))
