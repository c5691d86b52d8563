"""The command line of tools/bench."""

import argparse
import json
import os
import signal
import sys
from pathlib import Path

from benchmarks.figure import Figure, table
from benchmarks.suite import Settings
from benchmarks.suites import SUITES
from benchmarks.system import TOOLS, BenchError, describe_machine, note, output_of

FIGURES = {f"{name}.{figure}": about for name, suite in SUITES.items() for figure, about in suite.figures.items()}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Measures natron beside its peers on lab hosts. Needs root.\n"
        "Exits 1 if a target is missed, and 2 if it could not measure.",
        epilog="figures:\n" + "\n".join(f"  {name:12} {about}" for name, about in FIGURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("picks", nargs="*", metavar="SUITE[.FIGURE]", help="what to measure (default: everything)")
    parser.add_argument("--natron", type=Path, metavar="PATH", help="the program to measure (default: build a release)")
    parser.add_argument("--earlier", type=Path, metavar="PATH", help="an earlier build, as the peer of scale.cost")
    parser.add_argument("--runs", type=positive, default=11, metavar="N", help="timed runs (default: 11)")
    parser.add_argument("--slow-runs", type=positive, default=3, metavar="N", help="those of salt-ssh (default: 3)")
    parser.add_argument("--hosts", type=positive, metavar="N", help="use at most N hosts, for a quick trial")
    parser.add_argument("--port", type=positive, default=19000, help="hosts listen above this port (default: 19000)")
    arguments = parser.parse_args()
    for pick in arguments.picks:
        if pick not in SUITES and pick not in FIGURES:
            parser.error(f"no suite or figure {pick!r}; choose from {', '.join([*SUITES, *FIGURES])}")
    if arguments.natron and not (arguments.natron.is_file() and os.access(arguments.natron, os.X_OK)):
        parser.error(f"--natron: {arguments.natron} is not a program")
    if os.geteuid() != 0:
        parser.error("lab hosts need root: run this with sudo")
    return arguments


def build_release() -> Path:
    build = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = [json.loads(line) for line in output_of(build, cwd=TOOLS.parent).splitlines()]
    return next(Path(message["executable"]) for message in reversed(messages) if message.get("executable"))


def measure(settings: Settings, picks: list[str], figures: list[Figure]) -> None:
    for name, suite in SUITES.items():
        wanted = {figure for figure in suite.figures if not picks or name in picks or f"{name}.{figure}" in picks}
        if wanted:
            figures.extend(suite.run(settings, wanted))


def main() -> int:
    arguments = parse_arguments()
    # Unwinding takes the lab down.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    machine = describe_machine()
    figures: list[Figure] = []
    try:
        natron = (arguments.natron or build_release()).absolute()
        settings = Settings(
            natron, arguments.runs, arguments.slow_runs, arguments.hosts, arguments.port, arguments.earlier
        )
        measure(settings, arguments.picks, figures)
    except (BenchError, OSError) as error:
        note(f"bench: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        if figures:
            print(f"\n{table(figures)}\n\n{machine} at the start. The hosts share these cores.")
            if arguments.hosts:
                print("A trial: the targets are set for runs without --hosts.")
    return 0 if all(figure.met for figure in figures) else 1
