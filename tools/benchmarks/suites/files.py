"""What files cost: round trips on a slow link, memory for a large file, and the speed of a copy."""

import asyncio
import json
import os
import re
import threading
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure, faster, size
from benchmarks.lab import Lab, started
from benchmarks.measure import Contender, peak_memory, race
from benchmarks.suite import Settings, Suite
from benchmarks.system import BenchError, output_of

FIGURES = {
    "trips": "round trips of 100 templated files that are already right, beyond test.ping, with 100 ms of delay",
    "large": "peak resident memory on each side while a 1 GB file is delivered",
    "cp": "natron cp of 300 MB, each way, against scp",
}
TEMPLATES = 100
ROUND_TRIP = 0.1
MAX_EXTRA_TRIPS = 6
COPY_MB = 300
LARGE_MB = int(os.environ.get("BENCH_LARGE_MB", "1000"))

TEMPLATED = f"""{{% for index in range({TEMPLATES}) %}}
/root/templated/{{{{ index }}}}:
  file.managed:
    - source: salt://templates/{{{{ index }}}}.conf
    - template: jinja
    - makedirs: true
{{% endfor %}}
"""
LARGE = """/root/large:
  file.managed:
    - source: salt://large.bin
grep VmHWM /proc/$PPID/status > /root/peak:
  cmd.run
"""


def write(lab: Lab, path: str, text: str) -> None:
    (lab.folder / path).parent.mkdir(parents=True, exist_ok=True)
    (lab.folder / path).write_text(text)


def natron(settings: Settings, lab: Lab, name: str, words: list[str], states: int | None) -> Contender:
    def is_right(stdout: bytes) -> bool:
        answer = json.loads(stdout)[lab.hosts[0]]
        if states is None:
            return answer is True
        return len(answer) == states and all(state["result"] for state in answer.values())

    argv = [str(settings.natron), "ssh", "-c", str(lab.folder), "--out=json", lab.hosts[0], *words]
    return Contender(name, argv, lab.environment, is_right)


async def delay(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Passes each piece on after half a round trip, without holding up those behind it."""
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):
        while piece := await source.read(1 << 20):
            loop.call_later(ROUND_TRIP / 2, sink.write, piece)
    await asyncio.sleep(ROUND_TRIP)
    sink.close()


@contextmanager
def slow_link(port: int) -> Iterator[int]:
    """A loopback port that leads to `port`, with delay."""

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(delay(reader, far_writer), delay(far_reader, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        asyncio.run_coroutine_threadsafe(asyncio.sleep(3 * ROUND_TRIP), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()


def round_trips(settings: Settings, lab: Lab) -> Figure:
    """The figure is the added time in round trips, so the host's work counts too."""
    write(lab, "srv/pillar/top.sls", "base: {'*': [app]}")
    write(lab, "srv/pillar/app.sls", "port: 8080")
    write(lab, "srv/salt/top.sls", "base: {'*': [templated]}")
    write(lab, "srv/salt/templated.sls", TEMPLATED)
    for index in range(TEMPLATES):
        write(lab, f"srv/salt/templates/{index}.conf", f"# {index}\nlisten {{{{ grains.id }}}}:{{{{ pillar.port }}}}\n")
    with slow_link(settings.port + 1) as port:
        roster = (lab.folder / "roster").read_text()
        write(lab, "slow-roster", re.sub(rf"port: {settings.port + 1}\b", f"port: {port}", roster))
        slowly = ["--roster-file", str(lab.folder / "slow-roster"), "--accept-new-host-keys"]
        ping = natron(settings, lab, "test.ping", ["test.ping", *slowly], None)
        apply = natron(settings, lab, "state.apply", ["state.apply", *slowly], TEMPLATES)
        times = race([ping, apply], settings.runs)
    if times["test.ping"].median < 2 * ROUND_TRIP:
        raise BenchError("the runs did not go through the delay")
    extra = (times["state.apply"].median - times["test.ping"].median) / ROUND_TRIP
    work, result = f"{TEMPLATES} templated files, 100 ms away", f"{extra:.1f} more round trips"
    ours, peer = str(times["state.apply"]), str(times["test.ping"])
    return Figure("files.trips", work, ours, peer, result, f"<= {MAX_EXTRA_TRIPS}", extra <= MAX_EXTRA_TRIPS)


def write_random(path: Path, megabytes: int) -> None:
    with path.open("wb") as file:
        for _ in range(megabytes):
            file.write(os.urandom(1_000_000))


def copies(settings: Settings, lab: Lab) -> Iterator[Figure]:
    host, source, folder = lab.hosts[0], lab.folder / "copy.bin", lab.folder / "fetched"
    remote, fetched = f"{host}:/root/copy.bin", folder / host / "copy.bin"
    fetched.parent.mkdir(parents=True)
    write_random(source, COPY_MB)
    ours, scp = [str(settings.natron), "cp", "-c", str(lab.folder)], ["scp", "-F", str(lab.ssh_config)]
    digest = output_of(["sha256sum", source]).split()[0]

    def remove_sent() -> None:
        lab.sh(host, "rm -f /root/copy.bin; sync")

    def remove_fetched() -> None:
        fetched.unlink(missing_ok=True)
        os.sync()

    def is_sent(_: bytes) -> bool:
        return lab.sh(host, "sha256sum /root/copy.bin").startswith(digest)

    def is_fetched(_: bytes) -> bool:
        return output_of(["sha256sum", fetched]).startswith(digest)

    for way, our_paths, their_paths, is_right, before in [
        ("to", [str(source), remote], [str(source), remote], is_sent, remove_sent),
        ("from", [remote, str(folder)], [remote, str(fetched)], is_fetched, remove_fetched),
    ]:
        lines = {"natron": ours + our_paths, "scp": scp + their_paths}
        contenders = [Contender(name, argv, lab.environment, is_right, before) for name, argv in lines.items()]
        times = race(contenders, settings.runs)
        yield faster("files.cp", f"{COPY_MB} MB {way} a host", times["natron"], times["scp"], at_least=1)


def large_file(settings: Settings, lab: Lab) -> Iterator[Figure]:
    host, source = lab.hosts[0], lab.folder / "srv/salt/large.bin"
    write(lab, "srv/salt/large.sls", LARGE)
    write_random(source, LARGE_MB)

    def remove_copy() -> None:
        lab.sh(host, "rm -f /root/large")

    peak = peak_memory(replace(natron(settings, lab, "natron", ["state.apply", "large"], 2), before=remove_copy))
    if lab.sh(host, "sha256sum /root/large").split()[0] != output_of(["sha256sum", source]).split()[0]:
        raise BenchError("the large file arrived damaged")
    thin_peak = int(lab.sh(host, "cat /root/peak").split()[1]) * 1024
    yield size("files.large", f"{LARGE_MB} MB file, the controller's peak RSS", peak, at_most_mb=50)
    yield size("files.large", f"{LARGE_MB} MB file, the thin's peak RSS", thin_peak, at_most_mb=50)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    with started(1, settings.port) as lab:
        if "trips" in wanted:
            yield round_trips(settings, lab)
        if "cp" in wanted:
            yield from copies(settings, lab)
        if "large" in wanted:
            yield from large_file(settings, lab)


SUITE = Suite(FIGURES, run)
