"""`natron bootstrap` against salt-ssh's first contact, and the idle minion against salt-minion."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Figure, faster
from benchmarks.lab import Lab, require_free, started
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.system import Argv, BenchError, note, salt_program

FIGURES = {
    "fleet": "20 bare hosts bootstrapped and answering `salt`, against salt-ssh's first test.ping",
    "memory": "an idle minion's proportional set size, against salt-minion's",
}
FLEET = 20
PATIENCE_SECONDS = 120
SETTLE_SECONDS = 10


@dataclass(frozen=True)
class Site:
    """Lab hosts, whose folder is also the configuration of a running salt-master."""

    natron: Path
    lab: Lab
    ret_port: int

    def command(self, program: Argv, hosts: list[str], *words: str) -> list[str | Path]:
        return [*program, "-c", self.lab.folder, "--out=json", "--static", "-L", ",".join(hosts), *words]

    def bootstrap(self, hosts: list[str], flag: str = "--master=127.0.0.1") -> list[str | Path]:
        return self.command([self.natron, "bootstrap"], hosts, flag)

    def ping(self, hosts: list[str]) -> Contender:
        argv = self.command([salt_program("salt")], hosts, "test.ping")
        return Contender("salt", argv, self.lab.environment, lambda stdout: all_true(stdout, hosts))

    def run(self, name: str, argv: Argv) -> None:
        Contender(name, argv, self.lab.environment, lambda _: True).run()

    def make_bare(self) -> None:
        self.run("natron bootstrap --remove", self.bootstrap(self.lab.hosts, "--remove"))
        for host in self.lab.hosts:
            self.lab.sh(host, "find /var/tmp /tmp -mindepth 1 -delete")


def all_true(stdout: bytes, hosts: list[str]) -> bool:
    try:
        return bool(json.loads(stdout) == dict.fromkeys(hosts, True))
    except ValueError:
        return False


def wait_until(what: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting until {what}")
        time.sleep(0.5)


def succeeds(step: Callable[[], object]) -> bool:
    try:
        step()
    except (BenchError, OSError):
        return False
    return True


@contextmanager
def daemon(name: str, config_dir: Path, lab: Lab) -> Iterator[int]:
    """One of Salt's daemons, as the leader of a process group."""
    argv: Argv = [salt_program(name), "-c", config_dir, "--log-level=quiet"]
    with subprocess.Popen(argv, env=lab.environment, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def site(settings: Settings, count: int) -> Iterator[Site]:
    publish_port, ret_port = settings.port + count + 1, settings.port + count + 2
    require_free(publish_port)
    require_free(ret_port)
    with started(count, settings.port) as lab:
        with (lab.folder / "master").open("a") as master:
            # Without a rotation after each --remove, none falls into a timed run.
            master.write(f"publish_port: {publish_port}\nret_port: {ret_port}\nsock_dir: /s\nrotate_aes_key: False\n")
        note("Starting salt-master")
        with daemon("salt-master", lab.folder, lab):
            address = ("127.0.0.1", ret_port)
            wait_until("salt-master listens", lambda: succeeds(lambda: socket.create_connection(address).close()))
            yield Site(settings.natron, lab, ret_port)


def fleet(settings: Settings, site: Site) -> Figure:
    """Our time includes the start of Salt's own `salt` command, which proves that the minions answer."""
    hosts, ping = site.lab.hosts, site.ping(site.lab.hosts)
    both = ["sh", "-c", f"{shlex.join(map(str, site.bootstrap(hosts)))} >&2 && {shlex.join(map(str, ping.argv))}"]
    ours = Contender("natron", both, ping.environment, ping.is_right, site.make_bare)
    salt_ssh = site.command([salt_program("salt-ssh"), f"--max-procs={len(hosts)}"], hosts, "test.ping")
    peer = Contender("salt-ssh", salt_ssh, ping.environment, ping.is_right, site.make_bare)
    times = race([ours, peer], settings.slow_runs)
    return faster(
        "bootstrap.fleet", f"bootstrap and ping, {len(hosts)} hosts", times["natron"], times["salt-ssh"], at_least=1
    )


def proportional_bytes(rollups: str) -> int:
    return sum(int(line.split()[1]) * 1024 for line in rollups.splitlines() if line.startswith("Pss:"))


def rollups_of_group(leader: int) -> str:
    processes = [folder for folder in Path("/proc").iterdir() if folder.name.isdecimal()]
    rollups = []
    for folder in processes:
        try:
            if os.getpgid(int(folder.name)) == leader:
                rollups.append((folder / "smaps_rollup").read_text())
        except (ProcessLookupError, FileNotFoundError):
            continue
    return "".join(rollups)


def memory(site: Site) -> Figure:
    """Each has answered one job, and then been left alone. salt-minion shares pages with the master, to its gain."""
    host, folder = site.lab.hosts[0], site.lab.folder / "salt-minion"
    site.run("natron bootstrap", site.bootstrap([host]))
    folder.mkdir()
    settings = f"id: python\nmaster: 127.0.0.1\nmaster_port: {site.ret_port}\nacceptance_wait_time: 1\n"
    (folder / "minion").write_text(f"{settings}root_dir: {folder}\nsock_dir: /s\nenable_fqdns_grains: False\n")
    with daemon("salt-minion", folder, site.lab) as leader:
        pending = site.lab.folder / "controller/etc/salt/pki/master/minions_pre/python"
        wait_until("salt-minion offers its key", pending.exists)
        pending.rename(pending.parent.parent / "minions/python")
        wait_until("both minions answer", lambda: succeeds(site.ping([host, "python"]).run))
        time.sleep(SETTLE_SECONDS)
        peer = proportional_bytes(rollups_of_group(leader))
    each = "for pid in $(pgrep -f '^/usr/local/bin/natron-minion'); do cat /proc/$pid/smaps_rollup; done"
    ours = proportional_bytes(site.lab.sh(host, each))
    if not ours or not peer:
        raise BenchError("a minion had ended before it was measured")
    shown = f"natron {ours / 1e6:.1f} MB", f"salt-minion {peer / 1e6:.1f} MB"
    return Figure(
        "bootstrap.memory", "idle minion, PSS", *shown, f"{peer / ours:.1f}x less", ">= 10x", peer >= ours * 10
    )


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    with site(settings, settings.hosts(FLEET if "fleet" in wanted else 1)) as running:
        if "fleet" in wanted:
            yield fleet(settings, running)
        if "memory" in wanted:
            yield memory(running)


SUITE = Suite(FIGURES, run)
