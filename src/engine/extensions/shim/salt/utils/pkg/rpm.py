import platform

from natron import loader
from salt.utils import path


def get_osarch() -> str:
    run = loader.built_in("modules", "cmd.run", only_built_in=True)
    return (run(["rpm", "--eval", "%{_host_cpu}"]) if path.which("rpm") else platform.machine()) or "unknown"
