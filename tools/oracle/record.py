"""Writes one file for each kind of question. A line is `[INPUT..., ANSWER]`; the answer to a refusal is `{}`."""

import contextlib
import copy
import fnmatch
import io
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from . import defaults, edges, filters, names, runs, templates
from .inputs import Inputs

salt_args, salt_data, salt_merge, salt_yaml = (
    import_module(f"salt.utils.{name}") for name in ("args", "data", "dictupdate", "yaml")
)
salt_output: Any = import_module("salt.output")
FORMATS = ["nested", "json", "yaml", "txt", "raw", "pprint"]


def encode(value: object) -> object:
    """JSON that keeps Python's types apart."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return {"int": str(value)}
        case float():
            return {"float": repr(value)}
        case bytes():
            return {"bytes": value.hex()}
        case list():
            return [encode(item) for item in value]
        case dict():
            return {"map": [[encode(key), encode(item)] for key, item in value.items()]}
    raise TypeError(value)


def display(value: object, form: str, indent: int | None, color: bool, **settings: object) -> str:
    """Salt's printing, without its loader, which would take most of the time."""
    options = {"color": color} | settings | ({} if indent is None else {"output_indent": indent})

    def outputter(name: str, _: object) -> object:
        module = import_module(f"salt.output.{name}" + ("_out" if name in ("json", "yaml", "pprint") else ""))
        vars(module)["__opts__"] = options
        return module.output

    salt_output.get_printout = outputter
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        salt_output.display_output(value, form, options)
    return printed.getvalue()


def display_run(value: object, settings: dict[str, object], color: bool) -> str:
    return display(value, "highstate", None, color, **{"state_verbose": True, "state_output_profile": True} | settings)


def dump(value: object, flow: bool | None, indent: int, sort_keys: bool, only_ascii: bool) -> object:
    return salt_yaml.safe_dump(
        value, default_flow_style=flow, indent=indent, sort_keys=sort_keys, allow_unicode=not only_ascii
    )


def compare_versions(tool: str, a: str, b: str) -> object:
    if tool == "rpm":
        return import_module("salt.modules.rpm_lowpkg").version_cmp(a, b)
    apt = import_module("salt.modules.aptpkg")
    vars(apt)["__salt__"] = {"cmd.retcode": lambda argv, **_: subprocess.call(argv)}
    return apt.version_cmp(a, b)


def record(path: Path, ask: Callable[..., object], questions: Iterable[tuple[object, ...]]) -> None:
    lines = {}
    for question in questions:
        try:
            answer = encode(ask(*copy.deepcopy(question)))
        except Exception:
            answer = {}
        line = json.dumps([*map(encode, question), answer], ensure_ascii=False, separators=(",", ":"))
        # Rust's text cannot hold half of a surrogate pair.
        if not re.search("[\ud800-\udfff]", line):
            lines[json.dumps(json.loads(line), separators=(",", ":")) + "\n"] = True
    path.with_suffix(".jsonl").write_text("".join(lines))


def main(folder: Path, count: int, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = Inputs(seed)

    def kind(name: str, ask: Callable[..., object], chosen: Iterable[Any], make: Callable[[], Any]) -> None:
        random.seed(f"{seed} {name}")
        questions = [*chosen, *(make() for _ in range(count))]
        record(folder / name, ask, (each if isinstance(each, tuple) else (each,) for each in questions))

    def shown() -> tuple[object, ...]:
        value = {"web1": random.value()} if random.random() < 0.8 else random.value()
        return value, random.choice(FORMATS), random.choice([None, None, -1, 0, 1, 2, 7, 12]), random.random() < 0.5

    def dumped() -> tuple[object, ...]:
        flow, indent = random.choice([None, False, True]), random.choice([2, 2, 4])
        return random.value(), flow, indent, random.random() < 0.5, random.random() < 0.2

    def version() -> str:
        middle = "".join(random.choices(["1", "01", "10", "a", "B", ".", "+", "~"], k=random.choice([0, 1, 1, 2, 3])))
        return random.choice(["", "", "", "", "0:", "2:"]) + "1" + middle + random.choice(["", "-1", "-1.el9", "-10"])

    scalars = [f"a: {text}" for text in edges.SCALARS]
    kind("yaml-load", salt_yaml.safe_load, scalars + edges.DOCUMENTS, random.document)
    kind("yaml-dump", dump, [(value, None, 2, True, False) for value in [*edges.VALUES, edges.SCALARS]], dumped)
    kind("json-load", json.loads, edges.JSON, random.json_text)
    kind("repr", repr, edges.VALUES, random.scalar)
    kind("glob", lambda glob, text: fnmatch.fnmatchcase(text, glob), edges.GLOBS, random.glob)
    kind("regex", lambda regex, text: bool(re.match(regex, text)), edges.REGEXES, random.regex)
    kind("argument", lambda word: [*salt_args.parse_input([word], False)], edges.SCALARS + edges.WORDS, random.word)
    kind("path", salt_data.traverse_dict_and_list, [], lambda: (random.tree(2), random.path()))
    kind("merge", salt_merge.update, [], lambda: (random.branch(2), random.branch(2)))
    record(folder / "highstate", display_run, runs.QUESTIONS)
    kind("output", display, [({"h": value}, form, None, False) for value in edges.VALUES for form in FORMATS], shown)
    kind("jinja", templates.Salt().render, templates.chosen(), lambda: templates.invented(random))
    kind("version", compare_versions, [], lambda: (random.choice(["rpm", "dpkg"]), version(), version()))
    record(folder / "filter", filters.ask, filters.questions())
    for group in ("states", "modules"):
        (folder / f"salt-{group}.txt").write_text(names.listed(group))
    (folder / "salt-settings.jsonl").write_text(defaults.listed())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
