"""The master with thousands of simulated minions, and with syndics."""

import os
import select
import subprocess
import time
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Figure, size
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.bootstrap import all_true, succeeds, wait_until
from benchmarks.suites.master import Master, daemon, environment, master
from benchmarks.system import TOOLS, Argv, BenchError, note, salt_program

FIGURES = {
    "cost": "the master's CPU time for a sign-in and for a rotation, of 5,000 minions; against --earlier, if given",
    "many": "20,000 minions on one master: a ping to all, the master's memory, and a job during their sign-in",
    "syndics": "a ping through 4 syndics of 5,000 minions each",
}
SOME, MANY, SYNDICS = 5000, 20_000, 4


@dataclass(frozen=True)
class Simulation:
    ids: list[str]
    process: "subprocess.Popen[str]"

    def start(self) -> None:
        print("go", file=self.process.stdin, flush=True)

    def is_done(self) -> bool:
        return bool(select.select([self.process.stdout or 0], [], [], 0)[0])

    def expect(self, word: str) -> list[str]:
        words = self.process.stdout.readline().split() if self.process.stdout else []
        if words[:1] != [word]:
            raise BenchError(f"the simulated minions never said {word!r}")
        return words[1:]


@contextmanager
def simulated(running: Master, count: int, prefix: str = "sim") -> Iterator[Simulation]:
    """With accepted keys, and not yet signed in."""
    note(f"Making {count} minions")
    argv: Argv = [salt_program("python"), "-I", TOOLS / "benchmarks/simulated_minions.py"]
    argv = [*argv, str(running.port), str(count), running.pki_dir, prefix]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        simulation = Simulation([f"{prefix}{index}" for index in range(count)], process)
        simulation.expect("ready")
        yield simulation


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return next(int(line.split()[1]) * 1024 for line in status.splitlines() if line.startswith("VmHWM:"))


def plain(name: str, work: str, value: str) -> Figure:
    return Figure(name, work, value, "", "", "", met=True)


def costs(natron: Path, settings: Settings) -> tuple[float, float, int]:
    """Milliseconds for each minion's start, and for its first job after a rotation; and the peak memory."""
    count = settings.hosts(SOME)
    with master([natron, "master"], settings.port + 1) as running, simulated(running, count) as minions:
        idle = cpu_seconds(running.pid)
        minions.start()
        minions.expect("in")
        started, ping = cpu_seconds(running.pid), running.ping("natron", [natron, "exec", "-t60"], minions.ids)
        ping.run()
        pinged = cpu_seconds(running.pid)
        (running.folder / "var/cache/salt/master/.dfn").touch()
        ping.run()
        rotated = cpu_seconds(running.pid)
        return (started - idle) * 1000 / count, (rotated - pinged) * 1000 / count, peak_bytes(running.pid)


def cost(settings: Settings) -> Iterator[Figure]:
    *ours, peak = costs(settings.natron, settings)
    earlier = costs(settings.earlier, settings) if settings.earlier else None
    for index, work in enumerate(["CPU time for a minion's start", "CPU time for a ping after a rotation"]):
        own = f"natron {ours[index]:.2f} ms"
        if earlier:
            peer, ratio = f"earlier {earlier[index]:.2f} ms", earlier[index] / ours[index]
            yield Figure("scale.cost", work, own, peer, f"{ratio:.2f}x less", ">= 3x", ratio >= 3)
        else:
            yield plain("scale.cost", work, own)
    yield size("scale.cost", "peak memory, with two connections each", peak, at_most_mb=125)


def many(settings: Settings) -> Iterator[Figure]:
    count, port = settings.hosts(MANY), settings.port + 1
    with (
        master([settings.natron, "master"], port, "auto_accept: True\n") as running,
        daemon([settings.natron, "minion"], "minion", f"id: real\nmaster: 127.0.0.1\nmaster_port: {port}\n"),
        simulated(running, count) as minions,
    ):
        argv: Argv = [settings.natron, "exec", "-c", running.folder, "--out=json", "real", "test.ping"]
        one = Contender("natron", argv, environment(running.folder), lambda stdout: all_true(stdout, ["real"]))
        wait_until("the real minion answers", lambda: succeeds(one.run))
        start, meanwhile = time.perf_counter(), [one.run()]
        minions.start()
        while not minions.is_done():
            meanwhile.append(one.run())
            time.sleep(1)
        connections, taken = minions.expect("in")[0], time.perf_counter() - start
        yield plain("scale.many", f"{count} minions start, on {connections} connections", f"{taken:.0f} s")
        yield plain("scale.many", "the slowest ping to one other meanwhile", f"{max(meanwhile):.2f} s")
        ping = running.ping("natron", [settings.natron, "exec", "-t60"], ["real", *minions.ids])
        yield plain("scale.many", "a ping to all", str(race([ping], settings.slow_runs)["natron"]))
        (running.folder / "var/cache/salt/master/.dfn").touch()
        yield plain("scale.many", "the first after a rotation", f"{ping.run():.1f} s")
        yield size("scale.many", "the master's peak memory", peak_bytes(running.pid), at_most_mb=500)


def syndics(settings: Settings) -> Iterator[Figure]:
    natron, ids, pids = settings.natron, [], []
    with ExitStack() as stack:
        top = stack.enter_context(
            master([natron, "master"], settings.port + 1, "order_masters: True\nauto_accept: True\n")
        )
        for index in range(SYNDICS):
            above = f"syndic_master: 127.0.0.1\nsyndic_master_port: {top.port}\n"
            lower = stack.enter_context(master([natron, "master"], settings.port + 3 + 2 * index, above))
            minions = stack.enter_context(simulated(lower, settings.hosts(SOME), f"site{index}-"))
            minions.start()
            minions.expect("in")
            (lower.folder / "minion").write_text(f"root_dir: {lower.folder}\nid: syndic{index}\n")
            syndic = subprocess.Popen([natron, "syndic", "-c", lower.folder], env=environment(lower.folder))
            stack.enter_context(syndic)
            stack.callback(syndic.kill)
            wait_until("the syndic has started", (top.folder / f"var/cache/salt/master/syndics/syndic{index}").exists)
            ids += minions.ids
            pids.append(syndic.pid)
        ping = top.ping("natron", [natron, "exec", "-t60"], ids)
        before, timing = cpu_seconds(top.pid), race([ping], settings.slow_runs)["natron"]
        yield plain("scale.syndics", f"a ping to {len(ids)} minions", str(timing))
        each = (cpu_seconds(top.pid) - before) * 1000 / len(ids) / (len(timing.seconds) + 1)
        yield plain("scale.syndics", "the top master's CPU time for a return", f"{each:.2f} ms")
        yield size("scale.syndics", "the top master's peak memory", peak_bytes(top.pid), at_most_mb=500)
        yield size("scale.syndics", "a syndic's peak memory", max(map(peak_bytes, pids)), at_most_mb=100)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    for name, measure in {"cost": cost, "many": many, "syndics": syndics}.items():
        if name in wanted:
            yield from measure(settings)


SUITE = Suite(FIGURES, run)
