"""State runs against salt-ssh and Ansible, and how they grow with the number of states."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure, Timing, faster, overhead
from benchmarks.lab import Lab, started
from benchmarks.measure import Contender, peak_memory, race
from benchmarks.suite import Settings, Suite
from benchmarks.system import BenchError, salt_program, venv

FIGURES = {
    "salt": "100 templated files that are already right on 4 hosts, against salt-ssh",
    "ansible": "the same, against Ansible with Mitogen",
    "undo": "the 100 files, all changing, with --undoable against without",
    "time": "10,000 states on this machine, against 1,000",
    "memory": "the same, in peak resident memory",
}
HOSTS, FILES = 4, 100
FEW, MANY, GROWTH = 1_000, 10_000, 12
ANSIBLE = ("ansible-core==2.18.6", "mitogen==0.3.24")

TEMPLATE = """\
# Service {{ number }}
{% for worker in range(10) %}worker{{ worker }} = {{ 8000 + number + worker }};{% endfor %} enabled = yes
"""
FILES_SLS = """\
{% for number in range(COUNT) %}
/srv/bench/{{ number }}.conf:
  file.managed:
    - source: salt://templates/{{ number }}.j2
    - template: jinja
    - context: {number: {{ number }}}
    - mode: "0644"
{% endfor %}
"""
# The stamp differs in each run.
CHANGING_SLS = "{% set stamp = None | strftime('%s%f') %}\n" + FILES_SLS.replace(
    "{number: {{ number }}}", "{number: {{ stamp }}}"
)
PLAYBOOK = """\
- hosts: all
  gather_facts: false
  tasks:
    - template: {src: "templates/{{ number }}.j2", dest: "/srv/bench/{{ number }}.conf", mode: "0644"}
      loop: "{{ range(COUNT) | list }}"
      loop_control: {loop_var: number}
"""
# Each state requires the one before it.
CHAIN_SLS = """\
{% for number in range(COUNT) %}
state{{ number }}:
  test.succeed_without_changes:
    - name: name{{ number }}
    - require: [{% if number %}test: state{{ number - 1 }}{% endif %}]
{% endfor %}
"""


def all_succeed(hosts: list[str], count: int, *, may_change: bool = False) -> Callable[[bytes], bool]:
    def is_right(stdout: bytes) -> bool:
        try:
            runs = json.loads(stdout)
            reports = [report for host in hosts for report in runs[host].values()]
            good = [report for report in reports if report["result"] is True and (may_change or not report["changes"])]
        except (ValueError, LookupError, AttributeError, TypeError):
            return False
        return len(good) == len(reports) == len(hosts) * count

    return is_right


def applying(
    name: str,
    program: list[str | Path],
    lab: Lab,
    tree: tuple[str, int] = ("files", FILES),
    *,
    may_change: bool = False,
) -> Contender:
    """`tree` is an SLS and its number of states."""
    argv = [*program, "-c", lab.folder, "--out=json", "--static", "-L", ",".join(lab.hosts), "state.apply", tree[0]]
    return Contender(name, argv, lab.environment, all_succeed(lab.hosts, tree[1], may_change=may_change))


def ansible(lab: Lab) -> Contender:
    """It finds the files that natron wrote already right, which also checks them."""
    home, playbook = venv("-".join(ANSIBLE), *ANSIBLE).parent, lab.folder / "srv/salt/files.yml"
    playbook.write_text(PLAYBOOK.replace("COUNT", str(FILES)))
    strategies = next(home.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy"), None)
    if not strategies:
        raise BenchError(f"Mitogen is missing from {home}; remove that folder")
    settings = {
        "ANSIBLE_STRATEGY_PLUGINS": str(strategies),
        "ANSIBLE_STRATEGY": "mitogen_linear",
        "ANSIBLE_SSH_ARGS": f"-F {lab.ssh_config}",
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
    }

    def is_right(stdout: bytes) -> bool:
        return len(re.findall(rb"ok=1 +changed=0 +unreachable=0 +failed=0", stdout)) == len(lab.hosts)

    inventory = ",".join(lab.hosts) + ","
    argv: list[str | Path] = [home / "bin/ansible-playbook", "-i", inventory, f"--forks={HOSTS}", playbook]
    return Contender("Ansible with Mitogen", argv, lab.environment | settings, is_right)


def write_templates(lab: Lab) -> None:
    templates = lab.folder / "srv/salt/templates"
    templates.mkdir()
    for number in range(FILES):
        (templates / f"{number}.j2").write_text(f"# File {number}\n{TEMPLATE}")
    (templates.parent / "files.sls").write_text(FILES_SLS.replace("COUNT", str(FILES)))
    for host in lab.hosts:
        lab.sh(host, "mkdir /srv/bench")


def right_already(settings: Settings, lab: Lab, wanted: Set[str]) -> Iterator[Figure]:
    write_templates(lab)
    natron: list[str | Path] = [settings.natron, "ssh"]
    applying("natron", natron, lab, may_change=True).run()

    def timed(contender: Contender, runs: int) -> Timing:
        return race([contender], runs)[contender.name]

    ours = timed(applying("natron", natron, lab), settings.runs)
    work = f"{FILES} templated files, {len(lab.hosts)} hosts"
    if "salt" in wanted:
        salt = timed(applying("salt-ssh", [salt_program("salt-ssh")], lab), settings.slow_runs)
        yield faster("states.salt", work, ours, salt, at_least=35)
    if "ansible" in wanted:
        yield faster("states.ansible", work, ours, timed(ansible(lab), settings.slow_runs), at_least=50)
    if "undo" in wanted:
        yield journalling(settings, lab)


def journalling(settings: Settings, lab: Lab) -> Figure:
    (lab.folder / "srv/salt/changing.sls").write_text(CHANGING_SLS.replace("COUNT", str(FILES)))

    def changing(name: str, *flags: str) -> Contender:
        usual = applying(name, [settings.natron, "ssh", *flags], lab, ("changing", FILES), may_change=True)
        total = FILES * len(lab.hosts)
        return replace(usual, is_right=lambda stdout: usual.is_right(stdout) and stdout.count(b'"diff"') == total)

    times = race([changing("without"), changing("--undoable", "--undoable")], settings.runs)
    work = f"{FILES} changing files, {len(lab.hosts)} hosts"
    return overhead("states.undo", work, times["--undoable"], times["without"], at_most=1.1)


def growth(settings: Settings, folder: Path, wanted: Set[str]) -> Iterator[Figure]:
    (folder / "minion").write_text(f"root_dir: {folder}\nid: bench\nfile_roots: {{base: [{folder}]}}\n")

    def chain(count: int) -> Contender:
        (folder / f"chain{count}.sls").write_text(CHAIN_SLS.replace("COUNT", str(count)))
        argv: list[str | Path] = [settings.natron, "call", "--local", "-c", folder, "--out=json"]
        environment = {"PATH": os.defpath, "HOME": str(folder)}
        is_right = all_succeed(["local"], count)
        return Contender(f"{count:,}", [*argv, "state.apply", f"chain{count}"], environment, is_right)

    few, many, work = chain(FEW), chain(MANY), f"{MANY:,} states against {FEW:,}"
    if "time" in wanted:
        times = race([few, many], settings.runs)
        yield overhead("states.time", work, times[many.name], times[few.name], at_most=GROWTH)
    if "memory" in wanted:
        low, high = peak_memory(few) / 1e6, peak_memory(many) / 1e6
        ours, peer, result = f"{high:.1f} MB", f"{low:.1f} MB", f"{high / low:.2f}x the memory"
        yield Figure("states.memory", work, ours, peer, result, f"<= {GROWTH}x", high / low <= GROWTH)


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    if wanted & {"salt", "ansible", "undo"}:
        with started(settings.hosts(HOSTS), settings.port) as lab:
            yield from right_already(settings, lab, wanted)
    if wanted & {"time", "memory"}:
        with tempfile.TemporaryDirectory() as folder:
            yield from growth(settings, Path(folder), wanted)


SUITE = Suite(FIGURES, run)
