"""Templates for Salt's Jinja: those of `templates.txt`, one a line, and random ones."""

import copy
import json
import logging
import re
import tempfile
from collections import OrderedDict
from importlib import import_module
from pathlib import Path
from typing import Any

from .inputs import Inputs

WORLD = Path(__file__).parents[2] / "tests/recorded/jinja-world.yml"
# fmt: off
VALUES = [
    "0", "1", "-3", "7", "2.5", "-0.5", "1234.5678", "true", "none", "''", "'a'", "'a b  c '", "'Ab-cD é'", "'1,2,,3'",
    "' 12 '", r"'x\ny\r\n'", "','", "[]", "[3, 1, 2]", "['b', 'A', 'a']", "[[1, 2], [0]]", "(1, 'a')", "{}",
    "{'b': 1, 'a': 2}",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "not in", "and", "or"]
METHODS = [
    "split", "rsplit", "strip", "lstrip", "rstrip", "startswith", "endswith", "join", "replace", "splitlines", "title",
    "capitalize", "center", "count", "find", "rfind", "index", "isalnum", "isdigit", "islower", "istitle", "isspace",
    "ljust", "rjust", "zfill", "partition", "rpartition", "removeprefix", "swapcase", "expandtabs", "get", "pop",
]
FILTERS = [
    "abs", "capitalize", "center", "default", "dictsort", "first", "float", "indent", "int", "join", "last", "length",
    "list", "lower", "replace", "round", "sort", "string", "sum", "title", "trim", "wordcount", "tojson", "sequence",
]
TESTS = ["string", "number", "iterable", "sequence", "mapping", "none", "integer", "boolean", "lower", "list", "odd"]
LAYOUT = [
    " ", "  ", "\t", "\n", "\n", "a", "{{ 1 }}", "{{- 2 -}}", "{# c #}", "{#- c -#}", "{#+ c +#}", "{% set x = 1 %}",
    "{%- set x = 1 %}", "{% set x = 1 -%}", "{%+ set x = 1 +%}", "{% raw %} r\n {% endraw %}", "\n% set x = 1\n",
    "{%- raw -%} r {%- endraw -%}", "## c\n",
]
# fmt: on


def chosen() -> list[tuple[str, object]]:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return [(line.replace("⏎", "\n").replace("␍", "\r"), {}) for line in lines]


def expression(random: Inputs) -> str:
    value, other = random.choices(VALUES, k=2)
    arguments = ", ".join(random.choices(VALUES[:4] + VALUES[9:17], k=random.choice([0, 0, 1, 1, 2])))
    number = random.choice(VALUES[:7])

    def spec(*parts: list[str]) -> str:
        return "".join(random.choice(["", random.choice(choices)]) for choices in parts)

    return random.choice(
        [
            f"({value}) {random.choice(OPERATORS)} ({other})",
            f"{random.choice(VALUES[9:])}.{random.choice(METHODS)}({arguments})",
            f"({value}) | {random.choice(FILTERS)}({arguments})",
            f"({value}) is {random.choice(TESTS)}",
            f"{random.choice(VALUES[9:22])}[{':'.join(random.choices(['', '0', '1', '-1', '-2', '9'], k=3))}]",
            f"'%{spec([*'-+ 0'], ['1', '9'], ['.0', '.3'])}{random.choice('sdfegxr')}' % {number}",
            f"'{{:{spec(['<', '*^', '>'], [*'+ '], ['9', '09'], ['.1', '.4'], [*'feg%'])}}}'.format({number} / 1)",
            f"{random.joined(['ab', 'cde', 'fghijklm', ' ', ' ', '-'], 14)!r} | wordwrap({random.randint(3, 12)})",
        ]
    )


def invented(random: Inputs) -> tuple[str, object]:
    if random.random() < 0.8:
        return f"{{{{ [{expression(random)}] }}}}", {}
    options: dict[str, object] = {name: random.random() < 0.5 for name in ("trim_blocks", "lstrip_blocks")}
    if random.random() < 0.3:
        options |= {"line_statement_prefix": "%", "line_comment_prefix": "##"}
    return random.joined(LAYOUT, 10), {"jinja_sls_env": options}


class Salt:
    """Renders as the state file `a/init.sls`. Of an error, only the first words are kept."""

    def __init__(self) -> None:
        logging.disable(logging.CRITICAL)
        yaml: Any = import_module("salt.utils.yamlloader")
        self.world = yaml.load(WORLD.read_text(), Loader=lambda text: yaml.SaltYamlSafeLoader(text, OrderedDict))
        self.folder = tempfile.TemporaryDirectory()
        root = Path(self.folder.name)
        for name, text in self.world["files"].items():
            (root / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "files" / name).write_bytes(text.encode())
        settings = {"root_dir": str(root), "file_client": "local", "file_roots": {"base": [str(root / "files")]}}
        (root / "minion").write_text(json.dumps(settings))
        self.opts = dict(import_module("salt.config").minion_config(str(root / "minion"), minion_id="probe").items())
        self.opts |= {name: copy.deepcopy(self.world[name]) for name in ("grains", "pillar")}
        modules = ["config", "defaults", "grains", "pillar", "slsutil", "test"]
        self.functions = import_module("salt.loader").minion_mods(self.opts, whitelist=modules)
        self.client = import_module("salt.fileclient").get_file_client(self.opts)

    def render(self, text: str, settings: dict[str, object]) -> object:
        try:
            return import_module("salt.utils.templates").JINJA(
                text,
                from_str=True,
                to_str=True,
                tmplpath="/a/init.sls",
                context={"given": OrderedDict(z=1, a=2), "fileclient": self.client},
                salt=self.functions,
                opts=self.opts | settings,
                saltenv="base",
                sls="a",
                **{name: copy.deepcopy(self.world[name]) for name in ("grains", "pillar")},
            )["data"]
        except Exception as error:
            return re.findall(r"\w+", str(error))[:2]
