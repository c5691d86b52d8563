"""Random inputs, built from the pieces that parsers and printers trip over."""

import json
import re
import struct
from collections.abc import Sequence
from random import Random

from . import edges

CHARACTERS = (
    "abz AZ019  \n\n\t\r'\"\\:#-,[]{}&*!|>%@`?=~\x00\x07\x0b\x1b\x1c\x7f\x85\xa0é\xad中\u0301\u2028\u202e\ufeff😀"
)
YAML_PIECES = [*" \n:-#'\"[]{},&*!|>?\t\\", ": ", "- ", "\n  ", "&x ", "*x", "<<: ", "!!str ", "---\n", "\r\n"]
# fmt: off
REGEX_PIECES = [
    *"aab1.-^$*+?|()[]{},\\ ", "\\d", "\\w", "\\s", "\\b", "\\.", "\\Z", "\\1", "[^", "[a-c]", "{2}", "{1,}", "(?:",
    "(?=", "(?!", "(?<=", "(?i)", "(a|b)", ".*",
]
# fmt: on
# The engines differ on a reference to a later group, a repeated look-around, and a look-behind of varying width.
ODD_REGEX = r"\\1.*\(|\(\?<?[=!].*\)[*+?{]|\(\?<=.*[|*+?{]"


class Inputs(Random):
    def joined(self, pieces: Sequence[str], most: int) -> str:
        return "".join(self.choices(pieces, k=self.randint(0, most)))

    def scalar_text(self) -> str:
        if self.random() < 0.4:
            return self.choice(edges.SCALARS)
        return self.joined("00112579__..::--+eExbo", 7)

    def text(self) -> str:
        kind = self.random()
        if kind < 0.3:
            return self.scalar_text()
        if kind < 0.9:
            return self.joined(CHARACTERS if kind < 0.6 else "abcde", 8)
        return self.joined(["word", "longer-word", " ", " ", " ", "é", *self.sample("\n'\t😀x", 1)], 50)

    def scalar(self) -> object:
        return self.choice(
            [
                self.text(),
                self.text(),
                self.text(),
                self.choice([None, True, False]),
                self.randint(-5, 1000),
                self.choice([struct.unpack("d", self.randbytes(8))[0], round(self.random() * 100, 2)]),
            ]
        )

    def value(self, depth: int = 3) -> object:
        kind, count = self.random(), self.randint(0, 4)
        if kind < 0.01:
            return self.randbytes(self.randint(0, 70))
        if depth == 0 or kind < 0.4:
            return self.scalar()
        if kind < 0.7:
            return [self.value(depth - 1) for _ in range(count)]
        return {self.key(): self.value(depth - 1) for _ in range(count)}

    def key(self) -> object:
        return self.text() if self.random() < 0.9 else self.choice([None, True, 2, 10, -1.5])

    def tree(self, depth: int = 3) -> object:
        """Few keys, so that paths and merges meet."""
        kind = self.random()
        if depth == 0 or kind < 0.2:
            return self.randint(0, 9)
        if kind < 0.4:
            return [self.tree(depth - 1) for _ in range(self.randint(0, 3))]
        return self.branch(depth)

    def branch(self, depth: int = 3) -> dict[object, object]:
        keys: list[object] = ["a", "b", "0", 0, 1, None, "a:b"]
        return {key: self.tree(depth - 1) for key in self.sample(keys, self.randint(0, 4))}

    def path(self) -> str:
        return ":".join(self.choices(["a", "a", "b", "0", "1", "-1", "~", "", "01", "true"], k=self.randint(1, 3)))

    def with_typos(self, text: str, pieces: Sequence[str]) -> str:
        # Salt skips what does not belong in base 64; natron refuses it.
        for _ in range(0 if "!!binary" in text else self.choice([0, 0, 1, 2])):
            at = self.randint(0, len(text))
            text = text[:at] + self.choice(["", self.choice(pieces)]) + text[at + self.randint(0, 1) :]
        return text

    def document(self) -> str:
        if self.random() < 0.4:
            return self.with_typos(self.choice(edges.DOCUMENTS), YAML_PIECES)
        shapes = ["{}: {}", "{}:\n  - {}", "{}: [{}, a]", "k{}:\n  j: {}"]
        lines = [self.choice(shapes).format(self.scalar_text(), self.scalar_text()) for _ in range(self.randint(1, 2))]
        return self.with_typos("\n".join(lines), YAML_PIECES)

    def json_text(self) -> str:
        text = json.dumps(self.value(2), default=repr, ensure_ascii=self.random() < 0.5)
        return self.with_typos(text, '"\\,:[]{}-+.eE0 \n')

    def word(self) -> str:
        word = self.choice(["", "", "k=", "a.b=", self.joined("aé1_-.= ", 3)]) + self.scalar_text()
        return self.with_typos(word, YAML_PIECES)

    def glob(self) -> tuple[str, str]:
        return self.joined([*"ab**?[]!-^\\", "[a-c]", "[!"], 6), self.joined("aabc-]![^\\", 3)

    def regex(self) -> tuple[str, str]:
        regex = self.joined(REGEX_PIECES, 6)
        return "a" if re.search(ODD_REGEX, regex) else regex, self.joined("aaab1A -\n{", 4)
