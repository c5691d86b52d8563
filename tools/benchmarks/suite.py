"""What a suite is given, and what it yields."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Figure


@dataclass(frozen=True)
class Settings:
    natron: Path
    runs: int
    slow_runs: int
    """Runs for a peer that needs many seconds."""
    max_hosts: int | None
    port: int
    earlier: Path | None
    """Another build of natron, as a peer."""

    def hosts(self, wanted: int) -> int:
        return min(wanted, self.max_hosts or wanted)


@dataclass(frozen=True)
class Suite:
    figures: Mapping[str, str]
    """What each figure shows, by its name."""
    run: Callable[[Settings, Set[str]], Iterator[Figure]]
    """Measures the named figures, and does no work for the others."""
