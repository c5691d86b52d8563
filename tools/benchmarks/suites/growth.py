"""Ten times the states, requisites, files, pillar keys or hosts may take twelve times the CPU time and memory."""

import json
import os
import resource
import tempfile
from collections.abc import Iterator, Set
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.measure import Contender, peak_memory
from benchmarks.suite import Settings, Suite

FEW, MANY, GROWTH = 300, 3_000, 12
ROSTERS = 1_000, 10_000
CHANGES, FAILS = "test.succeed_with_changes", "test.fail_without_changes"
NUMBERS = "{{ range(COUNT) | map('string') | list | json }}"


def each(state: str) -> str:
    return "{% for n in range(COUNT) %}\n" + state + "\n{% endfor %}\n"


def between(requisite: str, first: str = CHANGES) -> tuple[str, str]:
    """Each state of one file has this requisite on those of another."""
    return each("a{{ n }}x: " + first), "include: [first]\n" + each("b{{ n }}: {test.nop: [" + requisite + "]}")


# Each is the file `first`, and the one that is applied.
TREES = {
    **{kind: between(f"{kind}: [sls: first]") for kind in ["require", "watch", "onchanges", "prereq"]},
    **{kind: between(f"{kind}: [sls: first]") for kind in ["onfail", "onfail_any", "onfail_all"]},
    **{f"{kind}_any": between(f"{kind}_any: [sls: first]") for kind in ["require", "watch", "onchanges"]},
    **{f"{kind}_in": between(f"{kind}_in: [sls: first]") for kind in ["require", "watch", "onchanges", "onfail"]},
    **{kind: between(kind + ": [test: a{{ n }}x]") for kind in ["prereq_in", "listen", "listen_in", "use", "use_in"]},
    "failed": between("require: [sls: first]", FAILS),
    "glob": between("require: [test: '*a{{ n }}x']"),
    "file.managed": ("", each("DIR/{{ n }}: {file.managed: [contents: text]}")),
    "file.append": ("", "DIR/lines: {file.append: [text: " + NUMBERS + "]}"),
    "sources": ("", each("DIR/copy{{ n }}: {file.managed: [source: salt://files/{{ n }}]}")),
    "file.recurse": ("", "DIR/copy: {file.recurse: [source: salt://files]}"),
    "includes": ("", "include:\n" + each("- parts.{{ n }}x")),
    "pillar": ("", each("s{{ n }}: {test.nop: [name: {{ salt['pillar.get']('key%d:value' % n) }}]}")),
    "names": ("", "all: {test.nop: [names: " + NUMBERS + "]}"),
}


def further_files(name: str, count: int) -> dict[str, str]:
    if name == "pillar":
        keys = "".join(f"key{n}: {{value: text{n}}}\n" for n in range(count))
        return {"pillar/top.sls": "base: {'*': [keys]}", "pillar/keys.sls": keys}
    if name == "includes":
        return {f"parts/{n}x.sls": f"s{n}: test.nop" for n in range(count)}
    return {f"files/{n}": f"text {n}" for n in range(count) if name in {"sources", "file.recurse"}}


def picking(natron: Path, folder: Path, count: int) -> Contender:
    """Reads a roster, and picks one host from it."""
    folder.mkdir()
    (folder / "master").write_text(f"root_dir: {folder}\n")
    entry = "web{0}:\n  host: web{0}.example\n  user: deploy\n  sudo: True\n  grains: {{role: web}}\n"
    (folder / "roster").write_text("".join(map(entry.format, range(count))))
    argv: list[str | Path] = [natron, "roster", "list", "-c", folder, "web7"]
    return Contender(f"roster, {count:,}", argv, {"HOME": str(folder)}, lambda stdout: stdout.startswith(b"web7 "))


def applying(natron: Path, folder: Path, name: str, count: int) -> Contender:
    folder.mkdir()
    roots = f"file_roots: {{base: [{folder}]}}\npillar_roots: {{base: [{folder}/pillar]}}\n"
    (folder / "pillar").mkdir()
    (folder / "minion").write_text(f"root_dir: {folder}\nid: bench\n{roots}")
    for path, text in further_files(name, count).items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    for sls, text in zip(["first", "main"], TREES[name], strict=True):
        (folder / f"{sls}.sls").write_text(text.replace("COUNT", str(count)).replace("DIR", str(folder)))

    def is_right(stdout: bytes) -> bool:
        reports = json.loads(stdout)["local"]
        return isinstance(reports, dict) and all(report["result"] is (name != "failed") for report in reports.values())

    # The states' results are judged in place of the exit status.
    call: list[str | Path] = [natron, "call", "--local", "-c", folder, "--out=json", "state.apply", "main"]
    environment = {"PATH": os.defpath, "HOME": str(folder)}
    return Contender(f"{name}, {count:,}", ["sh", "-c", '"$@" || true', "sh", *call], environment, is_right)


def cpu_seconds(contender: Contender) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    contender.run()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    for name in [*TREES, "roster"]:
        with tempfile.TemporaryDirectory() as folder:
            if name == "roster":
                sizes = [picking(settings.natron, Path(folder, str(count)), count) for count in ROSTERS]
            else:
                sizes = [applying(settings.natron, Path(folder, str(count)), name, count) for count in [FEW, MANY]]
            for figure in sorted(wanted):
                if figure == "time":
                    low, high = (min(cpu_seconds(size) for _ in range(settings.slow_runs + 1)) for size in sizes)
                else:
                    low, high = (peak_memory(size) / 1e6 for size in sizes)
                ours, peer = (f"{amount:.3g} {'s' if figure == 'time' else 'MB'}" for amount in [high, low])
                ratio = high / low
                yield Figure(f"growth.{figure}", name, ours, peer, f"{ratio:.1f}x", f"<= {GROWTH}x", ratio <= GROWTH)


FIGURES = {
    "time": f"each form of requisite, some states, files and pillar keys, {MANY:,} times against {FEW:,}, in CPU time",
    "memory": "the same, in peak resident memory",
}
SUITE = Suite(FIGURES, run)
