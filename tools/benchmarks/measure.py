"""Running contenders. A run counts only if its answer is right."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.figure import Timing
from benchmarks.system import Argv, BenchError, install, note


@dataclass(frozen=True)
class Contender:
    name: str
    argv: Argv
    environment: Mapping[str, str]
    is_right: Callable[[bytes], bool]
    """Judges its stdout."""
    before: Callable[[], None] | None = None
    """Runs before each run, off the clock."""

    def run(self) -> float:
        """Seconds from start to exit. Output goes to files, so that no reader slows it."""
        if self.before:
            self.before()
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start = time.perf_counter()
            status = subprocess.call(self.argv, env=self.environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            seconds = time.perf_counter() - start
            out.seek(0)
            err.seek(0)
            stdout, stderr = out.read(), err.read()
        if status != 0 or not self.is_right(stdout):
            shown = (stdout[:2000] + b"\n" + stderr[:2000]).decode(errors="replace")
            raise BenchError(f"{self.name} gave a wrong answer, with exit status {status}:\n{shown}")
        return seconds


def race(contenders: Sequence[Contender], runs: int) -> dict[str, Timing]:
    """After one untimed run each, they take turns, and the first turn rotates: drift then favours nobody."""
    note(f"Timing {', '.join(contender.name for contender in contenders)}: 1 + {runs} runs")
    for contender in contenders:
        contender.run()
    seconds: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for lap in range(runs):
        for turn in range(len(contenders)):
            contender = contenders[(lap + turn) % len(contenders)]
            seconds[contender.name].append(contender.run())
    return {name: Timing(name, times) for name, times in seconds.items()}


def peak_memory(contender: Contender) -> int:
    """Peak resident bytes. GNU time starts it, because a child of this process would inherit our own peak."""
    install("time:/usr/bin/time")
    with tempfile.NamedTemporaryFile() as report:
        replace(contender, argv=["time", "--format=%M", f"--output={report.name}", *contender.argv]).run()
        return int(Path(report.name).read_text()) * 1024
