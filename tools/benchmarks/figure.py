"""Results, their targets, and the table that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: Sequence[float]

    @property
    def median(self) -> float:
        return median(self.seconds)

    def __str__(self) -> str:
        return f"{self.name} {self.median:.3f} s ({min(self.seconds):.3f}-{max(self.seconds):.3f})"


@dataclass(frozen=True)
class Figure:
    name: str
    work: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool


def faster(name: str, work: str, ours: Timing, peer: Timing, *, at_least: float) -> Figure:
    ratio = peer.median / ours.median
    return Figure(name, work, str(ours), str(peer), f"{ratio:.2f}x faster", f">= {at_least:g}x", ratio >= at_least)


def overhead(name: str, work: str, ours: Timing, peer: Timing, *, at_most: float) -> Figure:
    ratio = ours.median / peer.median
    return Figure(name, work, str(ours), str(peer), f"{ratio:.2f}x the time", f"<= {at_most:g}x", ratio <= at_most)


def size(name: str, work: str, size_bytes: int, *, at_most_mb: float) -> Figure:
    megabytes = size_bytes / 1e6
    return Figure(name, work, "", "", f"{megabytes:.2f} MB", f"<= {at_most_mb:g} MB", megabytes <= at_most_mb)


def table(figures: Sequence[Figure]) -> str:
    """Markdown that also reads well in a terminal."""
    header = ["Figure", "Work", "Median (range)", "Against", "Result", "Target", "Verdict"]
    rows = [[f.name, f.work, f.ours, f.peer, f.result, f.target, "met" if f.met else "MISSED"] for f in figures]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
