"""Results of state runs, and the settings to show them with."""

from typing import Any


def state(name: str, result: bool | None, changes: object = None, **more: object) -> tuple[str, dict[str, Any]]:
    """`name` is `ID` or `ID/NAME`."""
    key, _, name = name.partition("/")
    report = {"name": name or key, "result": result, "changes": changes or {}, "comment": "Done", "__id__": key}
    times = {"start_time": "01:02:03.000004", "duration": 120.25}
    return f"file_|-{key}_|-{name or key}_|-managed", report | {"__sls__": "web"} | times | more


def run(*states: tuple[str, dict[str, Any]]) -> dict[str, Any]:
    return {tag: {"__run_num__": number} | report for number, (tag, report) in enumerate(states)}


DIFF = {"diff": "--- \n+++ \n-a\n+b\n", "mode": 644, "list": [1, {"a": None}], "empty": ""}
WARNING = "A well-meant warning, long enough that it has to be wrapped over-and-over again. " + "x" * 70
MIXED = run(
    state("late", True, __run_num__=9),
    state("changed//etc/a", True, DIFF, comment=" two\nlines\n"),
    state("failed", False, warnings=[WARNING, "Another"]),
    state("pending", None, {"new": True}),
)
NAMES = run(*(state(f"many/n{n}", n != 3, {"n": n} if n % 4 == 1 else None) for n in range(11)), state("one", True))
BARE = {"a_|-b_|-c\nd_|-e": {"result": False, "name": "c\nd", "changes": {}, "comment": "", "__run_num__": 0}}
INNER = run(state("outer/state.sls", True, {"ret": run(state("inner", True))}))
PARALLEL = run(*(state(f"p{n}", True, duration=n, __parallel__=True) for n in (2, 3)))

SETTINGS: list[dict[str, object]] = [
    *(dict[str, object](state_output=style) for style in ("terse", "mixed", "changes", "full_id", "TERSE_ID")),
    {"state_output": "filter", "state_output_terse": "False,None", "state_output_exclude": "True"},
    {"state_output": "terse", "state_tabular": True},
    {"state_output": "terse", "state_output_profile": False},
    {"state_verbose": False},
    {"state_output_diff": True, "state_output_pct": True, "state_output_profile": False},
]
OTHERS = [MIXED, BARE, INNER, PARALLEL, {}, ["One\nerror", "Two"], "Some\ntext", 7]

QUESTIONS: list[tuple[object, dict[str, object], bool]] = [
    *(({"web1": value}, {}, color) for value in OTHERS for color in (False, True)),
    *(({"web1": MIXED}, settings, True) for settings in SETTINGS),
    ({"web1": NAMES, "web2": PARALLEL}, {"state_compress_ids": True, "state_output_pct": True}, False),
]
