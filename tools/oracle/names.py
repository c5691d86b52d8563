"""The names of Salt's states and functions on Linux, read from its source, since few modules load on one machine."""

import ast
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

OTHER_SYSTEMS = re.compile(
    r"__init__|win_|mac_|.*bsd|solaris|aix|smartos|smf|pkgin|pkgng|pkgutil|dummy|rest_|ssh_(pkg|service)|gentoo|ebuild"
    r"|opkg|xbps|nilrt|runit|daemontools|s6|upstart|pw_|.*proxy|.*napalm"
)
HOOKS = {"mod_init", "mod_watch", "mod_aggregate", "mod_beacon", "mod_run_check", "mod_run_check_cmd"}


def of_file(path: Path) -> Iterator[str]:
    module, aliases, names = path.stem, dict[str, str](), list[str]()
    for node in ast.parse(path.read_text()).body:
        match node:
            case ast.FunctionDef(name=name):
                names.append(name)
            case ast.Assign(targets=[ast.Name(id="__virtualname__")], value=ast.Constant(value=str(virtual))):
                module = virtual
            case ast.Assign(targets=[ast.Name(id="__func_alias__")], value=ast.Dict() as table):
                aliases = ast.literal_eval(table)
    public = (aliases.get(name, name) for name in names if not name.startswith("_") and name not in HOOKS)
    return (f"{module}.{name}" for name in public)


def listed(kind: str) -> str:
    """`kind` is "states" or "modules"."""
    folder = Path(import_module(f"salt.{kind}").__path__[0])
    files = (path for path in folder.glob("*.py") if not OTHER_SYSTEMS.match(path.name))
    return "".join(f"{name}\n" for name in sorted({name for path in files for name in of_file(path)}))
