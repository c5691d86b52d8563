"""Turns the questions that Salt has answered into inputs for the fuzz targets: corpus.py RECORDED CORPUS."""

import json
import sys
from pathlib import Path

# A recording, its fuzz target, and the input that a question's parts make.
SOURCES = [
    ("argument", "yaml", "{0}"),
    ("yaml-load", "yaml", "{0}"),
    ("json-load", "json", "{0}"),
    ("jinja", "jinja", "{0}"),
    ("glob", "targets", "glob\n{0}\n{1}\n"),
    ("regex", "targets", "pcre\n{0}\n{1}\n"),
]


def main(recorded: Path, corpus: Path) -> None:
    for kind, target, form in SOURCES:
        (corpus / target).mkdir(parents=True, exist_ok=True)
        for number, line in enumerate((recorded / f"{kind}.jsonl").read_bytes().splitlines()):
            text = form.format(*json.loads(line))
            (corpus / target / f"{kind}-{number}").write_bytes(text.encode(errors="replace"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
