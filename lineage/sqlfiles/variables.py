"""psql's variables, and the arguments of its backslash commands."""

from __future__ import annotations

import re
from collections.abc import Mapping

_REFERENCE = r""":(?:(?P<bare>\w+)|'(?P<literal>\w+)'|"(?P<name>\w+)"|\{\?(?P<tested>\w+)\})"""
REFERENCE = re.compile(_REFERENCE)
_PIECE = re.compile(
    rf"""'(?P<quoted>(?:[^'\\]|\\.|'')*+)'|(?P<shell>`[^`]*+`)|"[^"]*+"|{_REFERENCE}|\s+|[^'`":\s]+|."""
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_MOST_FILLED = 64 << 20  # characters. `\set a :a:a` doubles a value on every line.


class NotKnown(Exception):
    """What the script means depends on something that only a run would tell."""


class TooMuchText(Exception):
    pass


class Variables:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.values: dict[str, str | None] = dict(given)  # None for one that a program or a query would set
        self._filled = 0

    def filled(self, reference: re.Match[str], *, any_string: bool = False) -> str:
        """What a match of `REFERENCE` stands for. Raises NotKnown, unless it is a string and `any_string` will do."""
        if reference["tested"]:
            return "TRUE" if reference["tested"] in self.values else "FALSE"
        name = reference["bare"] or reference["literal"] or reference["name"]
        if (value := self.values.get(name)) is None:
            if reference["literal"] and any_string:
                return "'?'"
            if name not in self.values:
                raise NotKnown(f"the variable {name} is not set; give it as --variable {name}=VALUE")
            raise NotKnown(f"the variable {name} gets its value from a program or a query, and neither is run")
        self._filled += len(value)
        if self._filled > _MOST_FILLED:
            raise TooMuchText("its variables expand to too much text")
        quote = "'" if reference["literal"] else '"' if reference["name"] else ""
        return quote + (value.replace(quote, quote * 2) if quote else value) + quote

    def arguments(self, text: str) -> list[str] | None:
        """The words after a backslash command, or None if only a run would tell them."""
        words: list[list[str]] = [[]]
        for piece in _PIECE.finditer(text):
            name = piece["bare"] or piece["literal"] or piece["name"]
            if piece["shell"] or self.values.get(name, "") is None:
                return None
            if piece[0].isspace():
                words.append([])
            elif piece["quoted"] is not None:
                words[-1].append(re.sub(r"\\(.)|''", _unescaped, piece["quoted"]))
            else:
                words[-1].append(self.filled(piece) if name in self.values or piece["tested"] else piece[0])
        return ["".join(word) for word in words if word]

    def truth(self, text: str) -> bool:
        word = " ".join(self.arguments(text) or ()).lower()
        meant = {truth for spelling, truth in _TRUTHS.items() if word and spelling.startswith(word)}
        if len(meant) != 1:
            raise NotKnown("whether this condition holds cannot be told without running the script")
        return meant.pop()


def _unescaped(escape: re.Match[str]) -> str:
    return "'" if escape[1] is None else _ESCAPES.get(escape[1], escape[1])
