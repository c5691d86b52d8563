"""What a tree's own Python costs."""

import os
import tempfile
from collections.abc import Iterator, Set
from pathlib import Path

from benchmarks.figure import Figure, faster, overhead
from benchmarks.lab import started
from benchmarks.measure import Contender, race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.states import all_succeed, applying
from benchmarks.system import salt_program

FIGURES = {
    "unused": "a run in a tree with Python modules that it does not need, against one in a tree with none",
    "calls": "1,000 calls from a template into a Python module, against none",
    "salt": "a tree with a module, a state, a grain and an SLS file in Python on 4 hosts, against salt-ssh",
}
HOSTS, STATES, CALLS = 4, 50, 1_000

EXTENSIONS = {
    "_modules/shop.py": "def port(number):\n    return __pillar__.get('first_port', 8000) + number\n",
    "_states/shop.py": "def listed(name, port):\n    return __states__['file.managed'](name, contents=str(port))\n",
}
TREE = {
    **EXTENSIONS,
    "_grains/rack.py": "def rack():\n    return {'rack': 'r7'}\n",
    "made.sls": f"""#!py
def run():
    return {{f"/srv/made{{n}}": {{"file.managed": [{{"contents": str(n)}}]}} for n in range({STATES})}}
""",
    "all.sls": f"""include: [made]
{{% for n in range({STATES}) %}}
/srv/listed{{{{ n }}}}:
  shop.listed: [port: {{{{ salt['shop.port'](n) }}}}]
{{% endfor %}}
""",
}
PLAIN_SLS = "{% for n in range(1000) %}\ns{{ n }}: test.nop\n{% endfor %}\n"
CALLS_SLS = "{% for n in range(COUNT) %}{% do salt['shop.port'](n) %}{% endfor %}\ns: test.nop\n"


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def locally(settings: Settings, folder: Path, name: str, files: dict[str, str], states: int) -> Contender:
    folder = folder / name
    write(folder, {"minion": f"root_dir: {folder}\nid: bench\nfile_roots: {{base: [{folder}]}}\n", **files})
    argv: list[str | Path] = [settings.natron, "call", "--local", "-c", folder, "--out=json", "state.apply", "a"]
    return Contender(name, argv, {"PATH": os.defpath, "HOME": str(folder)}, all_succeed(["local"], states))


def on_this_machine(settings: Settings, folder: Path, wanted: Set[str]) -> Iterator[Figure]:
    if "unused" in wanted:
        beside = locally(settings, folder, "beside modules", {**EXTENSIONS, "a.sls": PLAIN_SLS}, 1000)
        times = race([beside, locally(settings, folder, "alone", {"a.sls": PLAIN_SLS}, 1000)], settings.runs)
        yield overhead("python.unused", "1,000 states", times[beside.name], times["alone"], at_most=1.1)
    if "calls" in wanted:
        trees = {f"{n} calls": {**EXTENSIONS, "a.sls": CALLS_SLS.replace("COUNT", str(n))} for n in (CALLS, 0)}
        times = race([locally(settings, folder, name, files, 1) for name, files in trees.items()], settings.runs)
        many, none = (times[name] for name in trees)
        added = many.median - none.median
        yield Figure(
            "python.calls", f"{CALLS:,} calls", str(many), str(none), f"{added:.2f} s more", "< 1 s", added < 1
        )


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from on_this_machine(settings, Path(folder), wanted)
    if "salt" in wanted:
        with started(settings.hosts(HOSTS), settings.port) as lab:
            write(lab.folder / "srv/salt", TREE)
            natron: list[str | Path] = [settings.natron, "ssh"]
            tree = ("all", 2 * STATES)
            applying("natron", natron, lab, tree, may_change=True).run()
            ours = race([applying("natron", natron, lab, tree)], settings.runs)["natron"]
            salt = race([applying("salt-ssh", [salt_program("salt-ssh")], lab, tree)], settings.slow_runs)["salt-ssh"]
            yield faster("python.salt", f"{2 * STATES} states, {len(lab.hosts)} hosts", ours, salt, at_least=10)


SUITE = Suite(FIGURES, run)
