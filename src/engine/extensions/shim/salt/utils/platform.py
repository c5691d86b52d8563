import importlib
import platform
import sys


def is_linux() -> bool:
    return sys.platform.startswith("linux")


def is_darwin() -> bool:
    return sys.platform.startswith("darwin")


def is_aarch64() -> bool:
    return platform.machine() in ("aarch64", "arm64")


def _distribution() -> str:
    return str(importlib.import_module("distro").id())


def is_fedora() -> bool:
    return _distribution() == "fedora"


def is_photonos() -> bool:
    return _distribution() == "photon"


def is_proxy() -> bool:
    return importlib.import_module("natron.proxy").own_type() is not None


def _never() -> bool:
    """natron runs on none of these."""
    return False


is_windows = is_junos = is_aix = is_sunos = is_freebsd = is_netbsd = is_openbsd = _never
is_smartos = is_smartos_zone = is_smartos_globalzone = _never
