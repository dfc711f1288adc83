"""Statements, their normal forms, and the commands that the lexer reads without a parser."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class NormalForm:
    """A statement without its literals. Statements that differ only in their values share one object."""

    fingerprint: str
    masked: str  # for display: `?` for literals, and no comments
    neutral: str  # for the parser: each value is replaced by a fixed one of its kind, such as `1` or `'?'`
    depth: int  # the deepest nesting of brackets
    session_or_catalog: bool  # a session statement, or one that seems to read only the engine's catalog
    has_do_body: bool = False


class Statement(Struct):
    """One statement of a message. One is made for every run, and a Struct is made in a third of a dataclass's time."""

    sql: str
    comments: tuple[str, ...]  # the bodies of the comments at its two ends
    outer_comments: tuple[str, ...]  # of those at the very ends of a message of several statements
    form: NormalForm
    command: Command | None  # None for what the analysis reads
    context: str = ""  # the encoded labels that an instrumented driver put in front of its message


@dataclass(frozen=True, slots=True)
class Begin:
    isolation: str | None = None  # as SHOW gives it, such as "repeatable read"


@dataclass(frozen=True, slots=True)
class Commit:
    chain: bool = False


@dataclass(frozen=True, slots=True)
class Rollback:
    chain: bool = False


@dataclass(frozen=True, slots=True)
class Savepoint:
    name: str


@dataclass(frozen=True, slots=True)
class Release:
    name: str


@dataclass(frozen=True, slots=True)
class RollbackTo:
    name: str


@dataclass(frozen=True, slots=True)
class PrepareTransaction:
    pass


@dataclass(frozen=True, slots=True)
class Set:
    name: str
    value: str | None  # as SHOW would give it; None for DEFAULT
    local: bool = False


@dataclass(frozen=True, slots=True)
class Reset:
    name: str | None  # None for ALL


@dataclass(frozen=True, slots=True)
class Discard:
    what: Literal["all", "temp", "plans", "sequences"]


@dataclass(frozen=True, slots=True)
class ConfigCall:
    """A call of `set_config`. An int is the n of a `$n`, and None an expression whose value we cannot know."""

    name: str | int | None
    value: str | int | None
    local: bool | int | None  # a bool is also an int: test for bool first
    certain: bool  # the call runs whenever its statement succeeds


@dataclass(frozen=True, slots=True)
class SetConfig:
    calls: tuple[ConfigCall, ...]
    only: bool  # the statement does nothing else


@dataclass(frozen=True, slots=True)
class Prepare:
    name: str
    statement: Statement


@dataclass(frozen=True, slots=True)
class Execute:
    """What runs is `prefix`, the prepared text, then `suffix`, as in `CREATE TABLE t AS EXECUTE p WITH NO DATA`."""

    name: str
    prefix: str = ""
    suffix: str = ""


@dataclass(frozen=True, slots=True)
class ExecuteImmediate:
    statement: Statement


@dataclass(frozen=True, slots=True)
class Deallocate:
    name: str | None  # None for ALL


@dataclass(frozen=True, slots=True)
class Declare:
    name: str
    statement: Statement
    hold: bool = False


@dataclass(frozen=True, slots=True)
class Fetch:
    name: str
    move: bool = False


@dataclass(frozen=True, slots=True)
class Close:
    name: str | None  # None for ALL


@dataclass(frozen=True, slots=True)
class Use:
    catalog: str | None
    schema: str


@dataclass(frozen=True, slots=True)
class UntrackedCommand:
    """A session statement that changes nothing we track, such as SHOW or LISTEN."""


Command = (
    Begin
    | Commit
    | Rollback
    | Savepoint
    | Release
    | RollbackTo
    | PrepareTransaction
    | Set
    | Reset
    | Discard
    | SetConfig
    | Prepare
    | Execute
    | ExecuteImmediate
    | Deallocate
    | Declare
    | Fetch
    | Close
    | Use
    | UntrackedCommand
)


def is_session(command: Command | None) -> bool:
    """Whether a statement with this command has the kind `session`: it runs no query."""
    if isinstance(command, SetConfig):
        return command.only
    return command is not None and not isinstance(command, (Execute, ExecuteImmediate, Declare))
