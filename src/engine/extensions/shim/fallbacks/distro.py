"""The part of the `distro` library that /etc/os-release answers, for a Python that lacks it."""

import os
import shlex
from typing import Dict, Tuple


def os_release_info() -> Dict[str, str]:
    path = next(filter(os.path.exists, ["/etc/os-release", "/usr/lib/os-release"]), os.devnull)
    with open(path, encoding="utf-8") as file:
        pairs = [word.partition("=") for word in shlex.split(file.read(), comments=True)]
    return {key.lower(): value for key, _, value in pairs}


def os_release_attr(attribute: str) -> str:
    return os_release_info().get(attribute, "")


def id() -> str:
    return os_release_attr("id")


def like() -> str:
    return os_release_attr("id_like")


def name(pretty: bool = False) -> str:
    return os_release_attr("pretty_name" if pretty else "name")


def codename() -> str:
    return os_release_attr("version_codename")


def version(pretty: bool = False, best: bool = False) -> str:
    return os_release_attr("version" if pretty else "version_id")


def major_version(best: bool = False) -> str:
    return version().partition(".")[0]


def linux_distribution(full_distribution_name: bool = True) -> Tuple[str, str, str]:
    return name() if full_distribution_name else id(), version(), codename()
