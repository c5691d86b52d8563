"""Orchestration and the reactor against Salt's."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Set
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure, Timing, faster
from benchmarks.lab import started
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.bootstrap import SETTLE_SECONDS, succeeds, wait_until
from benchmarks.suites.master import Master, daemon, environment, master
from benchmarks.system import TOOLS, Argv, output_of, salt_program

FIGURES = {
    "minions": "10 steps on 10 minions, natron's master and minions against Salt's",
    "ssh": "the same with `ssh: True`, against salt-run",
    "reaction": "from an event to the return of the job that it starts",
    "flood": "1,000 events a second for a minute, each with a reaction",
}
HOSTS, STEPS, FLOOD_SECONDS = 10, 10, 60
# The minions share this machine, where the run lock would have them take turns without `concurrent`.
TREE = {
    "steps.sls": """\
{% for number in range(STEPS) %}
step{{ number }}:
  salt.state: [tgt: '*', sls: one, ssh: {{ pillar.ssh }}, concurrent: {{ not pillar.ssh }}]
{% endfor %}""".replace("STEPS", str(STEPS)),
    "one.sls": "one: test.succeed_with_changes",
    "job.sls": "job: {local.test.echo: [tgt: web0, arg: [{{ data.number }}]]}",
    "echo.sls": "echo: {runner.event.send: [tag: echo/{{ data.number }}]}",
}
REACTOR = "reactor: [bench/job: [salt://job.sls], bench/echo: [salt://echo.sls]]\n"


def write_tree(folder: Path) -> None:
    for name, text in TREE.items():
        (folder / name).write_text(text)


def orchestrating(name: str, program: Argv, folder: Path, hosts: int, *, over_ssh: bool) -> Contender:
    def is_right(stdout: bytes) -> bool:
        (steps,) = json.loads(stdout)["data"].values()
        return [len(step["changes"]["ret"]) for step in steps.values() if step["result"]] == [hosts] * STEPS

    argv = [*program, "-c", folder, "--out=json", "state.orchestrate", "steps", f"pillar={{ssh: {over_ssh}}}"]
    return Contender(name, argv, environment(folder), is_right)


def loading(running: Master, mode: str, amount: int) -> Argv:
    return [salt_program("python"), "-I", TOOLS / "benchmarks/event_load.py", running.folder / "s", mode, str(amount)]


def resident_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return next(int(line.split()[1]) / 1000 for line in status.splitlines() if line.startswith("VmRSS:"))


def flood(running: Master) -> Figure:
    with subprocess.Popen(loading(running, "flood", FLOOD_SECONDS), stdout=subprocess.PIPE, text=True) as load:
        time.sleep(10)
        early = resident_megabytes(running.pid)
        time.sleep(FLOOD_SECONDS - 11)
        late, lost = resident_megabytes(running.pid), int(load.communicate()[0])
    memory, is_met = f"{early:.0f} MB at 10 s, {late:.0f} MB at the end", lost == 0 and late <= early * 1.2
    return Figure("orchestration.flood", "60,000 reactions", memory, "", f"{lost} lost", "0 lost, level memory", is_met)


def with_minions(settings: Settings, wanted: Set[str], tree: Path) -> Iterator[Figure]:
    ids = [f"web{index}" for index in range(settings.hosts(HOSTS))]
    ours: list[Argv] = [[settings.natron, command] for command in ("master", "minion", "exec", "run")]
    salts: list[Argv] = [[salt_program(name)] for name in ("salt-master", "salt-minion", "salt", "salt-run")]
    runs, reactions = [], []
    for name, (serve, minion, publish, runner) in (("natron", ours), ("salt", salts)):
        with ExitStack() as daemons:
            port = settings.port + 1
            running = daemons.enter_context(master(serve, port, f"auto_accept: True\n{REACTOR}", tree))
            for id_ in ids:
                daemons.enter_context(daemon(minion, "minion", f"id: {id_}\nmaster: 127.0.0.1\nmaster_port: {port}\n"))
            wait_until("all minions answer", partial(succeeds, running.ping(name, publish, ids).run))
            time.sleep(SETTLE_SECONDS)
            if "minions" in wanted:
                contender = orchestrating(name, runner, running.folder, len(ids), over_ssh=False)
                runs.append(race([contender], settings.runs if name == "natron" else settings.slow_runs)[name])
            if "reaction" in wanted:
                seconds = output_of(loading(running, "latency", 11)).split()[1:]
                reactions.append(Timing(name, [float(it) for it in seconds]))
            if "flood" in wanted and name == "natron":
                yield flood(running)
    if runs:
        yield faster("orchestration.minions", f"{STEPS} steps, {len(ids)} minions", runs[0], runs[1], at_least=20)
    if reactions:
        yield faster("orchestration.reaction", "event to return", reactions[0], reactions[1], at_least=10)


def over_ssh(settings: Settings) -> Figure:
    with started(settings.hosts(HOSTS), settings.port) as lab:
        write_tree(lab.folder / "srv/salt")
        # salt-run leaves this to a master.
        (lab.folder / "controller/var/cache/salt/master/proc").mkdir(parents=True, exist_ok=True)
        natron = orchestrating("natron", [settings.natron, "run"], lab.folder, len(lab.hosts), over_ssh=True)
        salt = orchestrating("salt", [salt_program("salt-run")], lab.folder, len(lab.hosts), over_ssh=True)
        ours, salts = race([natron], settings.runs)["natron"], race([salt], settings.slow_runs)["salt"]
    return faster("orchestration.ssh", f"{STEPS} steps, {len(lab.hosts)} hosts", ours, salts, at_least=50)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    if wanted - {"ssh"}:
        with tempfile.TemporaryDirectory() as tree:
            write_tree(Path(tree))
            yield from with_minions(settings, wanted, Path(tree))
    if "ssh" in wanted:
        yield over_ssh(settings)


SUITE = Suite(FIGURES, run)
