"""`natron ssh` against salt-ssh, pdsh and plain ssh."""

import hashlib
import json
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.figure import Figure, faster, overhead, size
from benchmarks.lab import Lab, started
from benchmarks.measure import Contender, peak_memory, race
from benchmarks.suite import Settings, Suite
from benchmarks.system import install, salt_program

FIGURES = {
    "salt": "uptime on 50 hosts with the thin in place, against salt-ssh",
    "pdsh": "the same, against pdsh",
    "raw": "the same, against natron's own -r",
    "memory": "the controller's peak resident memory for that run",
    "first": "uptime on 10 hosts with no thin yet, against salt-ssh",
    "output": "100 MB of output from one host, against plain ssh",
}
FLEET = 50
NEWCOMERS = 10
OUTPUT_BYTES = 100_000_000
UPTIME = re.compile(r" up .*load average: ")


@dataclass(frozen=True)
class Uptime:
    """Contenders that ask these hosts for their uptime, all hosts at once."""

    lab: Lab
    hosts: list[str]

    def through_roster(self, name: str, program: list[str | Path], job: str) -> Contender:
        options = ["-c", str(self.lab.folder), "--out=json", "--static", f"--max-procs={len(self.hosts)}"]
        argv = [*program, *options, "-L", ",".join(self.hosts), job, "uptime"]
        return Contender(name, argv, self.lab.environment, self.json_is_right)

    def natron(self, settings: Settings) -> Contender:
        return self.through_roster("natron", [settings.natron, "ssh"], "cmd.run")

    def natron_raw(self, settings: Settings) -> Contender:
        return self.through_roster("natron -r", [settings.natron, "ssh"], "-r")

    def salt(self) -> Contender:
        return self.through_roster("salt-ssh", [salt_program("salt-ssh")], "cmd.run")

    def pdsh(self) -> Contender:
        install("pdsh:pdsh")
        argv = ["pdsh", "-R", "ssh", "-S", "-f", str(len(self.hosts)), "-w", ",".join(self.hosts), "uptime"]
        environment = self.lab.environment | {"PDSH_SSH_ARGS_APPEND": f"-F {self.lab.ssh_config}"}
        return Contender("pdsh", argv, environment, self.lines_are_right)

    def json_is_right(self, stdout: bytes) -> bool:
        try:
            answers = json.loads(stdout)
        except ValueError:
            return False
        return self.all_answered({host: str(answer) for host, answer in answers.items()})

    def lines_are_right(self, stdout: bytes) -> bool:
        return self.all_answered({line.partition(":")[0]: line for line in stdout.decode().splitlines()})

    def all_answered(self, answers: dict[str, str]) -> bool:
        return answers.keys() == set(self.hosts) and all(map(UPTIME.search, answers.values()))

    def remove_thins(self) -> None:
        for host in self.hosts:
            self.lab.sh(host, "find /var/tmp /tmp -mindepth 1 -delete")


def warm(settings: Settings, lab: Lab, wanted: Set[str]) -> Iterator[Figure]:
    uptime, work = Uptime(lab, lab.hosts), f"uptime, {len(lab.hosts)} hosts"
    natron = uptime.natron(settings)
    contenders = [natron]
    if "pdsh" in wanted:
        contenders.append(uptime.pdsh())
    if "raw" in wanted:
        contenders.append(uptime.natron_raw(settings))
    times = race(contenders, settings.runs)
    if "salt" in wanted:
        times |= race([uptime.salt()], settings.slow_runs)
        yield faster("ssh.salt", work, times["natron"], times["salt-ssh"], at_least=18)
    if "pdsh" in wanted:
        yield faster("ssh.pdsh", work, times["natron"], times["pdsh"], at_least=2.7)
    if "raw" in wanted:
        yield overhead("ssh.raw", work, times["natron"], times["natron -r"], at_most=1.3)
    if "memory" in wanted:
        peak = max(peak_memory(natron) for _ in range(3))
        yield size("ssh.memory", f"peak RSS, {len(lab.hosts)} hosts", peak, at_most_mb=50)


def first_contact(settings: Settings, lab: Lab) -> Figure:
    """Only the hosts start bare: salt-ssh keeps the thin archive that its untimed run builds."""
    uptime = Uptime(lab, lab.hosts[:NEWCOMERS])
    times = race([replace(uptime.natron(settings), before=uptime.remove_thins)], settings.runs)
    times |= race([replace(uptime.salt(), before=uptime.remove_thins)], settings.slow_runs)
    work = f"first contact, {len(uptime.hosts)} hosts"
    return faster("ssh.first", work, times["natron"], times["salt-ssh"], at_least=25)


def large_output(settings: Settings, lab: Lab) -> Figure:
    """Random base64 in lines of 100 bytes, printed by the default outputter."""
    host, command = lab.hosts[0], "cat /root/large"
    digest = lab.sh(host, f"base64 -w 99 /dev/urandom | head -c {OUTPUT_BYTES} | tee /root/large | sha256sum").split()[
        0
    ]

    def is_the_file(stdout: bytes) -> bool:
        return hashlib.sha256(stdout).hexdigest() == digest

    def is_the_file_nested(stdout: bytes) -> bool:
        return is_the_file(stdout.replace(b"\n    ", b"\n").removeprefix(f"{host}:\n".encode()))

    through_natron: list[str | Path] = [settings.natron, "ssh", "-c", lab.folder, host, "cmd.run", command]
    natron = Contender("natron", through_natron, lab.environment, is_the_file_nested)
    ssh = Contender("ssh", ["ssh", "-F", lab.ssh_config, host, command], lab.environment, is_the_file)
    times = race([natron, ssh], settings.runs)
    return overhead("ssh.output", "100 MB of output", times["natron"], times["ssh"], at_most=2)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    on_fleet = wanted & {"salt", "pdsh", "raw", "memory"}
    count = FLEET if on_fleet else NEWCOMERS if "first" in wanted else 1
    with started(settings.hosts(count), settings.port) as lab:
        if on_fleet:
            yield from warm(settings, lab, wanted)
        if "first" in wanted:
            yield first_contact(settings, lab)
        if "output" in wanted:
            yield large_output(settings, lab)


SUITE = Suite(FIGURES, run)
