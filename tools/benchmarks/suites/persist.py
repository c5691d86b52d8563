"""`natron ssh --persist` against salt-ssh, fresh logins, and `salt` with its own minions."""

import tempfile
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure, faster
from benchmarks.lab import Lab, started
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.bootstrap import Site, daemon, site, succeeds, wait_until
from benchmarks.suites.ssh import Uptime
from benchmarks.system import note, salt_program

FIGURES = {
    "salt": "a repeated uptime on 50 hosts over kept connections, against salt-ssh",
    "fresh": "the same, against natron with fresh logins",
    "minions": "the same on 10 hosts, against `salt` with its own ZeroMQ minions",
}
FLEET = 50
MINIONS = 10


@contextmanager
def kept(settings: Settings, uptime: Uptime) -> Iterator[Contender]:
    """Its keeper is in a folder of its own, where no other contender finds it."""
    with tempfile.TemporaryDirectory() as folder:
        contender = uptime.through_roster("natron --persist", [settings.natron, "ssh", "--persist=1h"], "cmd.run")
        environment = uptime.lab.environment | {"XDG_RUNTIME_DIR": folder}
        try:
            yield replace(contender, environment=environment)
        finally:
            close: list[str | Path] = [settings.natron, "connections", "close"]
            Contender("natron connections close", close, environment, lambda _: True).run()


def over_ssh(settings: Settings, lab: Lab, wanted: Set[str]) -> Iterator[Figure]:
    """They do not take turns: sshd goes on tidying up after fresh logins, on the same cores."""
    uptime, work = Uptime(lab, lab.hosts), f"uptime, {len(lab.hosts)} hosts"
    with kept(settings, uptime) as contender:
        ours = race([contender], settings.runs)[contender.name]
    if "fresh" in wanted:
        fresh = race([uptime.natron(settings)], settings.runs)["natron"]
        yield faster("persist.fresh", work, ours, fresh, at_least=4)
    if "salt" in wanted:
        yield faster("persist.salt", work, ours, race([uptime.salt()], settings.slow_runs)["salt-ssh"], at_least=120)


def start_minion(running: Site, name: str, daemons: ExitStack) -> None:
    """It runs on this machine under the host's id, and so does its `uptime`."""
    folder = running.lab.folder / f"minion-{name}"
    folder.mkdir()
    settings = f"id: {name}\nmaster: 127.0.0.1\nmaster_port: {running.ret_port}\nacceptance_wait_time: 1\n"
    (folder / "minion").write_text(f"{settings}root_dir: {folder}\nsock_dir: /s\nenable_fqdns_grains: False\n")
    daemons.enter_context(daemon("salt-minion", folder, running.lab))
    pending = running.lab.folder / "controller/etc/salt/pki/master/minions_pre" / name
    wait_until(f"{name} offers its key", lambda: pending.exists() and pending.stat().st_size > 0)
    pending.rename(pending.parent.parent / "minions" / name)


def against_minions(settings: Settings) -> Figure:
    with site(settings, settings.hosts(MINIONS)) as running, ExitStack() as daemons:
        hosts, uptime = running.lab.hosts, Uptime(running.lab, running.lab.hosts)
        note(f"Starting {len(hosts)} salt-minions")
        for host in hosts:
            start_minion(running, host, daemons)
        argv = running.command([salt_program("salt")], hosts, "cmd.run", "uptime")
        salt = Contender("salt", argv, running.lab.environment, uptime.json_is_right)
        wait_until("all minions answer", lambda: succeeds(salt.run))
        times = race([salt], settings.runs)
        with kept(settings, uptime) as contender:
            times |= race([contender], settings.runs)
    return faster("persist.minions", f"uptime, {len(hosts)} hosts", times[contender.name], times["salt"], at_least=10)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    if wanted - {"minions"}:
        with started(settings.hosts(FLEET), settings.port) as lab:
            yield from over_ssh(settings, lab, wanted)
    if "minions" in wanted:
        yield against_minions(settings)


SUITE = Suite(FIGURES, run)
