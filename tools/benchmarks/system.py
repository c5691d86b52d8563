"""Set-up steps on this machine."""

import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent
Argv = Sequence[str | Path]


class BenchError(Exception):
    """The benchmark could not be carried out, so it shows nothing."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(argv: Argv, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"`{' '.join(map(str, argv))}` exited with status {done.returncode}")
    return done.stdout.strip()


def install(*packages: str) -> None:
    """Installs those that are missing; each is `DEBIAN_PACKAGE:PROGRAM`."""
    output_of(["bash", "-ec", 'source "$1"; shift; install_packages "$@"', "bench", TOOLS / "lib.sh", *packages])


def venv(name: str, *requirements: str) -> Path:
    """The bin folder of a cached venv."""
    script = 'source "$1"; shift; venv "$@"'
    return Path(output_of(["bash", "-ec", script, "bench", TOOLS / "lib.sh", name.replace("==", "-"), *requirements]))


def salt_program(name: str) -> Path:
    return Path(output_of([TOOLS / "lab", "salt"])) / name


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model or platform.machine()}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f}"
