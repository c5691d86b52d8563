"""`natron master` and `natron exec` against Salt's."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Figure, faster
from benchmarks.lab import require_free
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.bootstrap import (
    SETTLE_SECONDS,
    all_true,
    proportional_bytes,
    rollups_of_group,
    succeeds,
    wait_until,
)
from benchmarks.system import Argv, note, salt_program

FIGURES = {
    "ping": "test.ping on 10 minions, natron's master and minions against Salt's",
    "memory": "those idle masters' proportional set size",
}
MINIONS = 10
COMMON = "sock_dir: /s\nenable_fqdns_grains: False\nacceptance_wait_time: 1\n"


@dataclass(frozen=True)
class Master:
    folder: Path
    port: int
    pid: int

    @property
    def pki_dir(self) -> Path:
        return self.folder / "etc/salt/pki/master"

    def ping(self, name: str, program: Argv, ids: list[str]) -> Contender:
        argv = [*program, "-c", self.folder, "--out=json", "*", "test.ping", "--out-indent=-1"]

        def is_right(stdout: bytes) -> bool:
            return all_true(b"{" + b",".join(line[1:-1] for line in stdout.splitlines()) + b"}", ids)

        return Contender(name, argv, environment(self.folder), is_right)


def environment(folder: Path) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8", "PYTHONWARNINGS": "ignore"}


@contextmanager
def daemon(program: Argv, role: str, settings: str) -> Iterator[tuple[Path, int]]:
    """Its own folder, and the leader of its process group."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / role).write_text(f"root_dir: {folder}\n{COMMON}{settings}")
        argv = [*program, "-c", folder, "--log-level=quiet"]
        with subprocess.Popen(argv, env=environment(folder), stdin=subprocess.DEVNULL, start_new_session=True) as child:
            try:
                yield folder, child.pid
            finally:
                os.killpg(child.pid, signal.SIGKILL)


@contextmanager
def master(program: Argv, port: int, settings: str = "", tree: Path | None = None) -> Iterator[Master]:
    """On `port` and the one after."""
    require_free(port)
    require_free(port + 1)
    ports = f"interface: 127.0.0.1\nret_port: {port}\npublish_port: {port + 1}\n"
    roots = f"file_roots: {{base: [{tree or ''}]}}\npillar_roots: {{base: []}}\n"
    with daemon(program, "master", ports + roots + settings) as (folder, pid):
        running = Master(folder, port, pid)
        wait_until(
            "the master listens", lambda: succeeds(lambda: socket.create_connection(("127.0.0.1", port)).close())
        )
        wait_until("the master has its keys", (running.pki_dir / "minions").exists)
        yield running


def side_by_side(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    ids = [f"web{index}" for index in range(settings.hosts(MINIONS))]
    ours: list[Argv] = [[settings.natron, command] for command in ("master", "minion", "exec")]
    salts: list[Argv] = [[salt_program(name)] for name in ("salt-master", "salt-minion", "salt")]
    with ExitStack() as daemons:
        pings, pids = [], []
        for name, port, (serve, minion, publish) in (
            ("natron", settings.port + 1, ours),
            ("salt", settings.port + 3, salts),
        ):
            note(f"Starting the master and {len(ids)} minions of {name}")
            running = daemons.enter_context(master(serve, port, "auto_accept: True\n"))
            for id_ in ids:
                daemons.enter_context(daemon(minion, "minion", f"id: {id_}\nmaster: 127.0.0.1\nmaster_port: {port}\n"))
            pings.append(running.ping(name, publish, ids))
            pids.append(running.pid)
            wait_until("all minions answer", lambda: succeeds(pings[-1].run))
        time.sleep(SETTLE_SECONDS)
        if "ping" in wanted:
            times = race(pings, settings.runs)
            yield faster("master.ping", f"test.ping, {len(ids)} minions", times["natron"], times["salt"], at_least=20)
        if "memory" in wanted:
            time.sleep(SETTLE_SECONDS)
            own, peer = (proportional_bytes(rollups_of_group(pid)) for pid in pids)
            shown = f"natron {own / 1e6:.1f} MB", f"salt-master {peer / 1e6:.1f} MB"
            yield Figure("master.memory", "idle, PSS", *shown, f"{peer / own:.1f}x less", ">= 10x", peer >= own * 10)


SUITE = Suite(FIGURES, side_by_side)
