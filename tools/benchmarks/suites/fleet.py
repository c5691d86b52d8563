"""Large fleets: real OpenSSH hosts, and simulated ones that speak SSH and run the real thin."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure, Timing, overhead, size
from benchmarks.lab import started
from benchmarks.measure import Contender, peak_memory, race
from benchmarks.suite import Settings, Suite
from benchmarks.system import TOOLS, BenchError, install, note, output_of

FIGURES = {
    "real": "every result from 200 OpenSSH hosts, and the controller's memory at first contact",
    "scale": "5,000 simulated hosts against 500: the time, and the controller's CPU time and memory",
}
REAL_HOSTS = 200
SIMULATED_HOSTS = 5000
MOST_MB = 500
MOST_TIMES = 12


def contender(name: str, settings: Settings, folder: Path, command: str, expected: Mapping[str, str]) -> Contender:
    """Right only if each host gives its own answer, once."""

    def is_right(stdout: bytes) -> bool:
        records = [json.loads(line) for line in stdout.splitlines()]
        return len(records) == len(expected) and {record["id"]: record["return"] for record in records} == expected

    argv: list[str | Path] = [settings.natron, "ssh", "-c", folder, "--out=jsonl", "*", "cmd.run", command]
    return Contender(name, argv, {"PATH": os.defpath, "HOME": str(folder)}, is_right)


def real(settings: Settings) -> Iterator[Figure]:
    with started(settings.hosts(REAL_HOSTS), settings.port) as lab:
        count = len(lab.hosts)
        natron = contender("natron", settings, lab.folder, "hostname", {host: host for host in lab.hosts})
        peak = peak_memory(natron)
        timing = race([natron], settings.slow_runs)["natron"]
    # A run that lacks a result stops the benchmark.
    yield Figure("fleet.real", f"hostname, {count} OpenSSH hosts", str(timing), "", f"{count} results", "all", met=True)
    yield size("fleet.real", f"peak RSS, first contact with {count}", peak, at_most_mb=MOST_MB)


def build_simulator() -> Path:
    """The hosts of --demo, from the program of the unit tests, so that natron needs no command for this."""
    build = ["cargo", "test", "--locked", "--lib", "--no-run", "--message-format=json-render-diagnostics"]
    messages = [json.loads(line) for line in output_of(build, cwd=TOOLS.parent).splitlines()]
    return next(Path(message["executable"]) for message in reversed(messages) if message.get("executable"))


@contextmanager
def simulated(count: int) -> Iterator[Path]:
    """A Salt config dir, whose roster has one line for each host."""
    argv: list[str | Path] = [
        build_simulator(),
        "--ignored",
        "--exact",
        "--nocapture",
        "controller::demo::fleet::serve",
    ]
    note(f"Starting {count} simulated hosts")
    with tempfile.TemporaryDirectory(prefix="natron-fleet-") as folder:
        environment = {"PATH": os.defpath, "HOME": folder, "NATRON_FLEET_DIR": folder, "NATRON_FLEET_HOSTS": str(count)}
        # Leaving the block closes its input, which ends it.
        with subprocess.Popen(argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as hosts:
            while not Path(folder, "ready").exists():
                if hosts.poll() is not None:
                    raise BenchError(f"the simulated hosts ended with status {hosts.returncode}")
                time.sleep(0.05)
            yield Path(folder)


def part_of(settings: Settings, folder: Path, count: int) -> Contender:
    """Asks the first hosts for their addresses, with a roster and a known_hosts that hold no others."""
    part = folder / str(count)
    part.mkdir()
    for name in "roster", "known_hosts":
        (part / name).write_text("".join((folder / name).read_text().splitlines(keepends=True)[:count]))
    (part / "master").write_text((folder / "master").read_text().replace(str(folder), str(part)))
    entries = [line.replace(",", "").split() for line in (part / "roster").read_text().splitlines()]
    addresses = {words[0].removesuffix(":"): words[2] for words in entries}
    own_address = "set -- $(grep -z ^SSH_CONNECTION= /proc/$PPID/environ); echo $3"
    natron = contender(f"{count} hosts", settings, part, own_address, addresses)
    report = ["time", "--append", "--format=%U %S %M", f"--output={part}/usage"]
    return replace(natron, argv=[*report, *natron.argv])


def usage(folder: Path, count: int) -> tuple[Timing, int]:
    """The controller's CPU time in the timed runs, and its highest peak of resident bytes."""
    runs = [line.split() for line in (folder / str(count) / "usage").read_text().splitlines()][1:]
    seconds = [float(user) + float(system) for user, system, _ in runs]
    return Timing(f"{count} hosts", seconds), max(int(peak) for *_, peak in runs) * 1024


def scale(settings: Settings) -> Iterator[Figure]:
    install("time:/usr/bin/time")
    many = max(settings.hosts(SIMULATED_HOSTS), 20)
    few = many // 10
    with simulated(many) as folder:
        # The hosts share a disk, so one upload serves all.
        part_of(settings, folder, 1).run()
        large, small = part_of(settings, folder, many), part_of(settings, folder, few)
        times = race([large, small], settings.slow_runs)
        (large_cpu, large_peak), (small_cpu, small_peak) = usage(folder, many), usage(folder, few)
    yield overhead("fleet.scale", "cmd.run, simulated hosts", times[large.name], times[small.name], at_most=MOST_TIMES)
    yield overhead("fleet.scale", "the controller's CPU time", large_cpu, small_cpu, at_most=MOST_TIMES)
    memory = size("fleet.scale", f"peak RSS, {many} hosts", large_peak, at_most_mb=MOST_MB)
    yield replace(memory, peer=f"{few} hosts {small_peak / 1e6:.2f} MB")


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    if "real" in wanted:
        yield from real(settings)
    if "scale" in wanted:
        yield from scale(settings)


SUITE = Suite(FIGURES, run)
