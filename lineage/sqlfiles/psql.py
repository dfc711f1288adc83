"""Reads one script as psql would, without running any of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from lineage.model.names import Dialect
from lineage.sqlfiles.recognition import starts_as_sql
from lineage.sqlfiles.values import SHELL_ESCAPE, Place, ScriptError, ScriptStatement, Unknown
from lineage.sqlfiles.variables import REFERENCE, NotKnown, TooMuchText, Variables
from lineage.sqltext import Token
from lineage.sqltext.lexer import tokens_from
from lineage.sqltext.splitting import pieces

# The arguments end at the next backslash outside quotes, where another command may start. `\\` only separates.
_COMMAND = re.compile(r"""\\([A-Za-z_+]+|.?)((?:'(?:[^'\\\n]|\\.)*+'|"[^"\n]*+"|`[^`\n]*+`|[^\\\n])*+)(?:\\\\)?""")
_REST_OF_LINE = re.compile(r".*")
_END_OF_DATA = re.compile(r"^\\\.[ \t]*$", re.MULTILINE)
_NO_DATA = re.compile(r"(?:\s|--.*)*+(?:\Z|\\[a-z])")
_PART_OF_NAME = re.compile(r"(?<=[\w.]):|:[\w\"]+\.")
_LOOK_BACK = 500  # tokens, in search of the bracket around a colon
_SENDS = frozenset({"g", "gx", "gset", "watch", "crosstabview"})
_INCLUDES = {"i": False, "include": False, "ir": True, "include_relative": True}  # whether relative to the script
# These only show something, or set how psql shows it.
_SHOWS = re.compile(
    r"(d\w*|l|list|z|s[fv])\+?|[aCfhHopstTwx?]|bind|conninfo|copyright|echo|encoding|errverbose|help|html|out|password"
    r"|print|pset|qecho|(un)?restrict|setenv|timing|warn|write"
)
# dbmate, goose and sql-migrate keep the way back in the same file.
_SECTION = re.compile(r"--\s*(?:migrate:|\+goose\s+|\+migrate\s+)(up|down)\b", re.IGNORECASE)


@dataclass(slots=True)
class Session:
    """What the scripts of one run share."""

    dialect: Dialect
    variables: Variables
    skips_down: bool
    # Given the place of an `\i`, its file's name, and whether that is relative to the script. None opens no file.
    include: Callable[[Place, str, bool], Iterator[ScriptStatement]] | None = None
    database: str | None = None
    connections: int = 0


@dataclass(slots=True)
class _Pending:
    """The statement that has begun."""

    comments: list[str] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)  # of its text
    line: int = 0
    unknowns: list[Unknown] = field(default_factory=list)


@dataclass(slots=True)
class _Condition:
    """An open `\\if`."""

    place: Place
    holds: bool  # for the branch that is being read
    is_settled: bool  # No later branch can be taken.
    unknown: Unknown | None = None  # If only a run would tell which branch is taken, all that may be are read.


def read_script(
    text: str, dialect: Dialect = "postgres", variables: Mapping[str, str] | None = None, *, skip_down: bool = False
) -> Iterator[ScriptStatement]:
    """The statements of a text that comes from no file, so `\\i` is an error. Raises ScriptError."""
    return ScriptReader(text, "", Session(dialect, Variables(variables or {}), skip_down)).statements()


class ScriptReader:
    def __init__(self, text: str, file: str, session: Session) -> None:
        self._text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self._file = file
        self._session = session
        self._position = 0  # Text before it has been dealt with.
        self._counted, self._line = 0, 1
        self._pending = _Pending()
        self._last_sent: list[Token] = []
        self._conditions: list[_Condition] = []
        self._is_down = False

    def statements(self) -> Iterator[ScriptStatement]:
        try:
            while self._position < len(self._text):
                yield from self._read_on()
        except (NotKnown, TooMuchText) as cause:
            raise ScriptError(self._place(self._counted), str(cause)) from None
        yield from self._send()
        if self._conditions:
            raise ScriptError(self._conditions[-1].place, "this \\if has no \\endif")

    @property
    def _is_active(self) -> bool:
        return not self._is_down and (not self._conditions or self._conditions[-1].holds)

    def _place(self, position: int) -> Place:
        self._line += self._text.count("\n", self._counted, position)
        self._counted = position
        return Place(self._file, self._line)

    def _read_on(self) -> Iterator[ScriptStatement]:
        """Read tokens until one is followed by something that is not SQL, after which the lexer must start anew."""
        for token in tokens_from(self._text, self._position, self._session.dialect):
            if token.kind == "unterminated":
                self._add(token, token.text)
                self._note("syntax_error", "a string, quoted name or comment is never closed", token.start)
            elif token.key == "\\":
                yield from self._backslash(token)
            elif token.key == ":" and self._is_active and (reference := self._reference_at(token.start)):
                self._add(token._replace(end=reference.end()), self._value_of(reference))
            elif token.key == ";" and self._ends_statement(token):
                self._position = token.end
                yield from self._send()
            else:
                self._add(token, token.text)
            if self._position != token.end:
                return
        self._position = len(self._text)

    def _reference_at(self, position: int) -> re.Match[str] | None:
        """psql leaves an unset `:name` alone, and in `a[1:n]`, `json_object('k':v)` or `top:LOOP` that is meant."""
        reference = REFERENCE.match(self._text, position)
        name = reference and (reference["bare"] or reference["name"] or reference["literal"])
        is_unset = name and name not in self._session.variables.values
        is_label = self._session.dialect == "trino" and (name or "").lower() in ("loop", "repeat", "while")
        return None if is_unset and (is_label or _takes_colon(self._pending.tokens[-_LOOK_BACK:])) else reference

    def _value_of(self, reference: re.Match[str]) -> str:
        """Most variables stand for values, so the rest of the statement can be followed with NULL in their place."""
        self._place(reference.start())
        names_schemas = any(token.text.strip("'").lower() == "search_path" for token in self._pending.tokens[:6])
        try:
            return self._session.variables.filled(reference, any_string=not names_schemas)
        except NotKnown as cause:
            self._note("script_variable", str(cause), reference.start())
            # With NULL, `sales_:year` would name a table `sales_null`.
            is_in_name = _PART_OF_NAME.match(self._text, reference.start())
            return reference[0] if is_in_name else f"NULL /* {reference[0]} */"

    def _note(self, code: str, reason: str, position: int) -> None:
        if reason not in (each.reason for each in self._pending.unknowns):
            self._pending.unknowns.append(Unknown(code, reason, self._place(position)))

    def _statement(self, sql: str, place: Place, pending: _Pending) -> ScriptStatement:
        unknowns = (*(each.unknown for each in self._conditions if each.unknown), *pending.unknowns)
        session = self._session
        return ScriptStatement(sql, place, tuple(pending.comments), session.database, unknowns, session.connections)

    def _add(self, token: Token, text: str) -> None:
        pending, space, self._position = self._pending, self._text[self._position : token.start], token.end
        if token.kind == "comment" and self._session.skips_down and (section := _SECTION.match(text)):
            self._is_down = section[1].lower() == "down"
        if not self._is_active:
            return
        if token.kind == "comment" and not pending.tokens:
            pending.comments.append(text)
            return
        pending.line = pending.line or self._place(token.start).line
        pending.parts += (space, text) if pending.tokens else (text,)
        pending.tokens.append(token)

    def _ends_statement(self, semicolon: Token) -> bool:
        """One within the body of a routine or a rule does not."""
        return self._is_active and next(pieces([*self._pending.tokens, semicolon], -1, self._session.dialect)).end >= 0

    def _send(self) -> Iterator[ScriptStatement]:
        pending, self._pending = self._pending, _Pending()
        if not pending.tokens:
            return
        self._last_sent = pending.tokens
        place, keys = Place(self._file, pending.line), [token.key for token in pending.tokens]
        yield self._statement("".join(pending.parts), place, pending)
        if keys[0] == "copy" and ("from", "stdin") in pairwise(keys):
            self._skip_data(place)

    def _skip_data(self, place: Place) -> None:
        """A script that holds no data, as when a driver sends it apart, goes on with its next statement."""
        if end := _END_OF_DATA.search(self._text, self._position):
            self._position = end.end()
        elif not (_NO_DATA.match(self._text, self._position) or starts_as_sql(self._text, self._position)):
            raise ScriptError(place, "the data of this COPY does not end with a line of \\.")

    def _backslash(self, token: Token) -> Iterator[ScriptStatement]:
        place, command = self._place(token.start), _COMMAND.match(self._text, token.start)
        assert command
        name, arguments = command.groups()
        if name == ";":  # It joins two statements in one message.
            self._position = command.start(2)
            yield from self._send()
            return
        self._pending.parts.append(self._text[self._position : token.start] if self._pending.tokens else "")
        self._position = command.end()
        if (name in ("!", "copy") or arguments.lstrip().startswith("|")) and (
            rest := _REST_OF_LINE.match(self._text, command.start(2))
        ):
            arguments, self._position = rest[0], rest.end()
        if name in ("if", "elif", "else", "endif"):
            self._branch(place, name, arguments)
        elif self._is_active:
            yield from self._command(place, name, arguments)

    def _branch(self, place: Place, name: str, arguments: str) -> None:
        if name == "if":
            self._conditions.append(_Condition(place, holds=False, is_settled=not self._is_active))
        elif not self._conditions:
            raise ScriptError(place, f"this \\{name} has no \\if")
        if name == "endif":
            self._conditions.pop()
            return
        condition = self._conditions[-1]
        try:
            condition.holds = not condition.is_settled and (name == "else" or self._session.variables.truth(arguments))
            condition.is_settled |= condition.holds
        except NotKnown as cause:
            condition.holds, condition.unknown = True, Unknown("script_variable", str(cause), place)

    def _command(self, place: Place, name: str, arguments: str) -> Iterator[ScriptStatement]:
        if name in _SENDS:
            if name == "gset":
                self._forget_outputs(arguments.strip())
            yield from self._send()
        elif name in _INCLUDES:
            yield from self._include(place, arguments, is_relative=_INCLUDES[name])
        elif name == "!":
            yield self._statement(SHELL_ESCAPE, place, _Pending(self._pending.comments))
        elif name == "copy":
            yield from self._copy(place, arguments)
        elif name == "gexec":
            unknown = Unknown("dynamic_sql", "\\gexec runs statements that a query makes, which cannot be known", place)
            self._pending.unknowns.append(unknown)
            yield from self._send() if self._pending.tokens else [self._statement("\\gexec", place, self._pending)]
            self._pending = _Pending()
        elif not (_SHOWS.fullmatch(name) or self._change_state(name, arguments)):
            unknown = Unknown("unsupported_syntax", f"\\{name[:40]} is no psql command that can be followed", place)
            yield self._statement(f"\\{name[:40]}", place, _Pending(unknowns=[unknown]))

    def _change_state(self, name: str, arguments: str) -> bool:
        """False if it is no such command."""
        variables, variable = self._session.variables, next(iter(arguments.split()), "")
        if name == "set":
            words = variables.arguments(arguments)
            is_known = words is not None and not any(each.unknown for each in self._conditions)
            variables.values[variable] = "".join(words[1:]) if words and is_known else None
        elif name == "unset":
            variables.values.pop(variable, None)
        elif name in ("getenv", "prompt") and variable:
            variables.values[variable if name == "getenv" else arguments.split()[-1]] = None
        elif name in ("c", "connect"):
            self._session.database = _database(self._known_words(arguments)) or self._session.database
            self._session.connections += 1
        elif name in ("q", "quit"):
            if not any(each.unknown for each in self._conditions):
                self._position, self._conditions = len(self._text), []
        elif name in ("r", "reset", "gdesc"):
            self._pending = _Pending()
        else:
            return False
        return True

    def _known_words(self, arguments: str) -> list[str]:
        if (words := self._session.variables.arguments(arguments)) is None:
            raise NotKnown("this command's arguments come from a program or a query, and neither is run")
        for reference in filter(None, map(REFERENCE.match, words)):  # It is still there, so its variable is not set.
            self._session.variables.filled(reference)
        return words

    def _forget_outputs(self, prefix: str) -> None:
        """`\\gset` sets a variable for each output, and any word of the query may be the name of one."""
        tokens, values = self._pending.tokens or self._last_sent, self._session.variables.values
        names = [prefix + (token.key or token.text.strip('"')) for token in tokens]
        if any(star.key == "*" and before.key in ("select", ",", ".") for before, star in pairwise(tokens)):
            names += [name for name in values if name.startswith(prefix)]
        values.update(dict.fromkeys(names))

    def _include(self, place: Place, arguments: str, *, is_relative: bool) -> Iterator[ScriptStatement]:
        if self._session.include is None:
            raise ScriptError(place, "no file is opened here, so put the included file's text in place of this line")
        if not (words := self._known_words(arguments)):
            raise ScriptError(place, "\\i needs the name of a file")
        return self._session.include(place, words[0], is_relative)

    def _copy(self, place: Place, arguments: str) -> Iterator[ScriptStatement]:
        """psql sends a COPY of its own standard input or output, whatever file or program is named."""
        depth, previous = 0, ""
        for token in tokens_from(arguments, 0, self._session.dialect):
            depth += (token.key == "(") - (token.key == ")")
            if previous in ("from", "to") and not depth:
                sql = f"COPY {arguments[: token.start].strip()} {'STDIN' if previous == 'from' else 'STDOUT'}"
                yield self._statement(sql, place, _Pending())
                if token.key == "stdin":
                    self._skip_data(place)
                return
            previous = "" if depth else token.key
        raise ScriptError(place, "\\copy needs FROM or TO")


def _takes_colon(before: list[Token]) -> bool:
    """Whether SQL itself has a colon after these tokens: in a subscript, or after the key of a JSON object."""
    depth = 0
    for index in range(len(before) - 1, 0, -1):
        key, opened_by = before[index].key, before[index - 1].key
        depth += (key in (")", "]")) - (key in ("(", "["))
        if depth < 0:
            is_container = opened_by != "array" if key == "[" else opened_by in ("json_object", "json_objectagg")
            return is_container and (before[-1].kind != "symbol" or before[-1].key in (")", "]", "["))
    return False


def _database(arguments: list[str]) -> str | None:
    """Of `\\connect shop`, and of the `\\connect -reuse-previous=on "dbname='shop'"` that pg_dump writes."""
    name = next((word.strip('"') for word in arguments if not word.startswith("-reuse")), "-")
    if "=" in name or "://" in name:  # The rest may hold a password.
        found = re.search(r"dbname\s*=\s*(?:'([^']*)'|([^\s&]+))|://[^/]*/([^?]+)", name)
        return next(filter(None, found.groups()), None) if found else None
    return None if name == "-" else name
