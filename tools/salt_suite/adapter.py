"""A pytest plugin that sends the loader calls of Salt's functional tests to a command line.

tools/salt-suite loads it.

SUITE_CALL     the command that stands for salt-call. Unset, Salt's own loaders run
SUITE_ONLY     a file of test ids; the others are deselected
SUITE_RESULTS  gets a JSON line for each test
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml
from salt.exceptions import CommandExecutionError, SaltInvocationError
from saltfactories.utils import functional

CALL = shlex.split(os.environ.get("SUITE_CALL", ""))
SALT_LOADERS = functional.Loaders
ONE_STATE = {"single", "low", "sls_id"}
MANY_STATES = {"apply", "high", "highstate", "sls", "template", "template_str", "test", "top"}
# These name an address that no test serves, so they never run.
FOREIGN_ADDRESS = re.compile(r"test_issue_60203|does_not_refetch_existing_file|http_query|test_saltutil\.py")
PORTS = itertools.cycle(range(22110, 22200))
calls: list[str] = []
results: dict[str, dict[str, Any]] = {}


class CallFailed(CommandExecutionError, SaltInvocationError):  # type: ignore[misc]
    """A command line does not tell these two apart."""


def word(value: object) -> str:
    """One line of YAML that the command line reads back as exactly this value."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{word(key)}: {word(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set):
        return "[" + ", ".join(map(word, value)) + "]"
    if isinstance(value, bytes):
        return " ".join(str(yaml.safe_dump(value)).replace("|", "").split())
    if isinstance(value, str | os.PathLike):
        return '"' + str(value).encode("unicode_escape").decode().replace('"', r"\"").replace("#", r"\x23") + '"'
    return json.dumps(value)


class Names:
    """Serves both `modules.file.touch` and `modules["file.touch"]`."""

    def __init__(self, call: Callable[..., Any], known: Callable[[], Iterable[str]], prefix: str = "") -> None:
        self._call, self._known, self._prefix = call, known, prefix

    def __iter__(self) -> Iterator[str]:
        """Salt's own names, so that a test of a function that natron lacks fails, and is not skipped."""
        return iter(self._known())

    def __getitem__(self, name: str) -> object:
        name = self._prefix + name
        return functools.partial(self._call, name) if "." in name else Names(self._call, self._known, name + ".")

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name.rstrip("_")]


class Loaders:
    def __init__(self, opts: dict[str, Any], loaded_base_name: str | None = None) -> None:
        self.opts, self.folder = opts, Path(tempfile.mkdtemp())
        # The markers that require a function add to it.
        self._reload_all_funcs: list[Callable[[], None]] = []
        real = functools.cache(lambda: SALT_LOADERS(opts))
        self.modules = Names(self.call, lambda: real().modules)
        self.states = Names(functools.partial(self.call, "state.single"), lambda: real().states)
        written = yaml.safe_load(Path(opts["conf_file"]).read_text())
        config = {key: value for key, value in written.items() if not re.match("pytest|engines|log_", key)}
        (self.folder / "minion").write_text(json.dumps(config | {"enable_fqdns_grains": False}))

    def call(self, function: str, /, *args: object, **kwargs: object) -> object:
        words = [function, *map(word, args), *(f"{key}={word(kwargs[key])}" for key in kwargs if key[:6] != "__pub_")]
        done = subprocess.run(
            [*CALL, "--local", "--out=json", "-c", self.folder, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        calls.append(function)
        print(f"$ {shlex.join(words)}\n{done.stdout}{done.stderr}")
        if not done.stdout.startswith("{"):
            raise CallFailed(done.stderr.strip())
        value = json.loads(done.stdout)["local"]
        module, name = function.split(".")
        if module == "state" and name in ONE_STATE | MANY_STATES:
            return (functional.StateResult if name in ONE_STATE else functional.MultiStateResult)(value)
        return value

    def reset_state(self) -> None:
        shutil.rmtree(self.opts["cachedir"], ignore_errors=True)
        Path(self.opts["cachedir"]).mkdir(parents=True)

    reload_all = reset_state


def bind_in_range(
    self: socket.socket, address: tuple[str, int], bind: Callable[..., None] = socket.socket.bind
) -> None:
    """Gives a test that asks for any port a free one of PORTS."""
    if self.family != socket.AF_INET or address[1]:
        return bind(self, address)
    for port in itertools.islice(PORTS, 90):
        with contextlib.suppress(OSError):
            return bind(self, ("127.0.0.1", port))
    raise OSError("no free port")


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    only = os.environ.get("SUITE_ONLY") and set(Path(os.environ["SUITE_ONLY"]).read_text().splitlines())
    items[:] = [
        item
        for item in items
        if not FOREIGN_ADDRESS.search(item.nodeid)
        and "salt_call_cli" not in item.fixturenames
        and (not only or item.nodeid in only)
    ]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    result = results.setdefault(report.nodeid, {"id": report.nodeid, "outcome": "passed"})
    if report.outcome != "passed" and result["outcome"] == "passed":
        result.update(outcome=report.outcome, why=report.longreprtext, output=report.capstdout[-20000:])
    if report.when == "teardown":
        with Path(os.environ["SUITE_RESULTS"]).open("a") as file:
            print(json.dumps(result | {"calls": calls}), file=file)
        calls.clear()


@pytest.hookimpl(trylast=True)  # type: ignore[untyped-decorator]
def pytest_unconfigure() -> None:
    """Some tests leave threads behind when they fail, for which Python would wait."""
    sys.stdout.flush()
    os._exit(0)


socket.socket.bind = bind_in_range  # type: ignore[assignment]
if CALL:
    functional.Loaders = Loaders
