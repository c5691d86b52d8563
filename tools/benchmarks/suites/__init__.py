"""Every suite, by the name that selects it."""

from benchmarks.suite import Suite
from benchmarks.suites import (
    bootstrap,
    files,
    fleet,
    growth,
    links,
    master,
    module_growth,
    orchestration,
    persist,
    python,
    scale,
    server,
    ssh,
    states,
)

SUITES: dict[str, Suite] = {
    "ssh": ssh.SUITE,
    "near": links.NEAR,
    "far": links.FAR,
    "persist": persist.SUITE,
    "states": states.SUITE,
    "python": python.SUITE,
    "growth": growth.SUITE,
    "module_growth": module_growth.SUITE,
    "files": files.SUITE,
    "server": server.SUITE,
    "fleet": fleet.SUITE,
    "bootstrap": bootstrap.SUITE,
    "master": master.SUITE,
    "scale": scale.SUITE,
    "orchestration": orchestration.SUITE,
}
