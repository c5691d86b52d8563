"""`natron ssh` and its peers, with all hosts behind one slow link."""

import re
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure, Timing, faster, overhead
from benchmarks.lab import Lab, started
from benchmarks.link import FAR_ADDRESS, Ends, Link, laid
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites import states
from benchmarks.suites.ssh import FLEET, NEWCOMERS, UPTIME, Uptime
from benchmarks.system import TOOLS, BenchError, note, output_of, salt_program, venv

FIGURES = {
    "raw": "uptime on 50 hosts with the thin in place, against natron's own -r",
    "pdsh": "the same, against pdsh",
    "pyinfra": "the same, against pyinfra",
    "salt": "the same, against salt-ssh",
    "one": "the same on one host, in round trips",
    "first": "uptime on 10 hosts with no thin yet, against salt-ssh",
    "states": "100 templated files that are already right, on 4 hosts, against salt-ssh",
    "first_states": "the same with no thin yet",
}
PYINFRA = "pyinfra==3.5.1"
ROUND_TRIPS, COMPUTING_SECONDS = 10, 0.1


@contextmanager
def behind(ends: Ends, count: int, port: int) -> Iterator[Lab]:
    with started(count, port, starter=ends.far) as lab:
        for index in range(1, count + 1):
            listen(lab, index, port)
        for name in ["roster", "known_hosts", "ssh_config"]:
            (lab.folder / name).write_text((lab.folder / name).read_text().replace("127.0.0.1", FAR_ADDRESS))
        yield lab


def listen(lab: Lab, index: int, port: int, *settings: str) -> None:
    output_of([TOOLS / "lab", "sshd", lab.name, str(index), f"ListenAddress {FAR_ADDRESS}:{port + index}", *settings])


def pyinfra(uptime: Uptime) -> Contender:
    def is_right(stdout: bytes) -> bool:
        return len(UPTIME.findall(stdout.decode())) == len(uptime.hosts)

    lab, program = uptime.lab, venv(PYINFRA, PYINFRA) / "pyinfra"
    hosts = ",".join(f"@ssh/{host}" for host in uptime.hosts)
    data = [f"--data=ssh_config_file={lab.ssh_config}", f"--data=ssh_known_hosts_file={lab.folder}/known_hosts"]
    words = ["-y", f"--parallel={len(uptime.hosts)}", *data, hosts, "exec", "--", "uptime"]
    # It prints the hosts' output on stderr.
    return Contender("pyinfra", ["sh", "-c", 'exec "$@" 2>&1', "sh", program, *words], lab.environment, is_right)


def measure(name: str, link: Link, settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    on_fleet = wanted & {"raw", "pdsh", "pyinfra", "salt"}
    with laid(link) as ends, behind(ends, settings.hosts(FLEET if on_fleet else NEWCOMERS), settings.port) as lab:

        def across(contender: Contender) -> Contender:
            return replace(contender, argv=[*ends.near, *contender.argv])

        def place_thins(contender: Contender) -> None:
            """Over the slower link, that would take minutes."""
            replace(contender, argv=[*ends.far, *contender.argv]).run()

        def timed(contender: Contender, runs: int) -> Timing:
            return race([across(contender)], runs)[contender.name]

        def peers(uptime: Uptime) -> list[Contender]:
            makers: dict[str, Callable[[], Contender]] = {
                "raw": lambda: uptime.natron_raw(settings),
                "pdsh": uptime.pdsh,
                "pyinfra": lambda: pyinfra(uptime),
            }
            return [uptime.natron(settings), *(make() for figure, make in makers.items() if figure in wanted)]

        one, fleet = Uptime(lab, lab.hosts[:1]), Uptime(lab, lab.hosts)
        listen(lab, 1, settings.port, "LogLevel DEBUG1")
        for contender in peers(one) + ([one.salt()] if wanted & {"salt", "first", "states", "first_states"} else []):
            note(f"{contender.name} agrees on {key_exchange(lab, across(contender))}")
        listen(lab, 1, settings.port)

        if on_fleet:
            place_thins(fleet.natron(settings))
            times, work = (
                race(list(map(across, peers(fleet))), settings.runs),
                f"uptime, {len(lab.hosts)} hosts, {link}",
            )
        if "raw" in wanted:
            yield overhead(f"{name}.raw", work, times["natron"], times["natron -r"], at_most=1.1)
        for peer, ratio in [("pdsh", 3), ("pyinfra", 1.5)]:
            if peer in wanted:
                yield faster(f"{name}.{peer}", work, times["natron"], times[peer], at_least=ratio)
        if "salt" in wanted:
            place_thins(fleet.salt())
            yield faster(f"{name}.salt", work, times["natron"], timed(fleet.salt(), settings.slow_runs), at_least=18)
        if "one" in wanted:
            ours = timed(one.natron(settings), settings.runs)
            result = f"the time of {ours.median / link.round_trip:.1f} round trips"
            target = f"<= {ROUND_TRIPS}, and {COMPUTING_SECONDS} s"
            is_met = ours.median <= ROUND_TRIPS * link.round_trip + COMPUTING_SECONDS
            yield Figure(f"{name}.one", f"uptime, 1 host, {link}", str(ours), "", result, target, is_met)
        if wanted & {"states", "first_states"}:
            few = replace(lab, hosts=lab.hosts[: states.HOSTS])
            states.write_templates(few)
            across(states.applying("natron", [settings.natron, "ssh"], few, may_change=True)).run()
            programs: dict[str, list[str | Path]] = {
                "natron": [settings.natron, "ssh"],
                "salt-ssh": [salt_program("salt-ssh")],
            }
            both = [states.applying(who, program, few) for who, program in programs.items()]
            work = f"{states.FILES} files, {len(few.hosts)} hosts, {link}"
        if "states" in wanted:
            ours, salt = timed(both[0], settings.runs), timed(both[1], settings.slow_runs)
            yield faster(f"{name}.states", work, ours, salt, at_least=35)
        if "first_states" in wanted:
            remove_thins = Uptime(lab, few.hosts).remove_thins
            ours, salt = (timed(replace(it, before=remove_thins), settings.slow_runs) for it in both)
            yield faster(f"{name}.first_states", f"first contact, {work}", ours, salt, at_least=2)
        if "first" in wanted:
            bare = Uptime(lab, lab.hosts[:NEWCOMERS])
            both = [bare.natron(settings), bare.salt()]
            ours, salt = (timed(replace(it, before=bare.remove_thins), settings.slow_runs) for it in both)
            yield faster(f"{name}.first", f"first contact, {len(bare.hosts)} hosts, {link}", ours, salt, at_least=20)


def key_exchange(lab: Lab, contender: Contender) -> str:
    log = lab.folder / "1/log"
    start = log.stat().st_size
    contender.run()
    if not (names := set(re.findall(rb"kex: algorithm: (\S+)", log.read_bytes()[start:]))):
        raise BenchError(f"sshd logged no key exchange for {contender.name}")
    return b", ".join(sorted(names)).decode()


def suite(name: str, link: Link) -> Suite:
    figures = {figure: f"{about} ({link})" for figure, about in FIGURES.items()}
    return Suite(figures, lambda settings, wanted: measure(name, link, settings, wanted))


NEAR = suite("near", Link(0.020, 100e6))
FAR = suite("far", Link(0.100, 10e6))
