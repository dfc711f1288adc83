"""The filters of a list of statements. The parameters of the API, the MCP tool and the command are made from them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from lineage.model.names import dotted, split_dotted


class Name(NamedTuple):
    """A table, or one of its columns. `table` holds the last parts of a dataset's name, and may be empty."""

    table: tuple[str, ...]
    column: str | None = None

    def __str__(self) -> str:
        return dotted(*self.table) if self.column is None else dotted(*self.table, self.column)


class ShapeWindow(NamedTuple):
    """The statements of some shapes, by their ids in the store, that read data of a certain time."""

    shapes: frozenset[int]
    since: int
    until: int


def _filter(description: str) -> Any:
    return field(default=None, metadata={"description": description})


@dataclass(frozen=True, slots=True)
class Filters:
    """A statement must pass every filter that is set."""

    table: str | None = _filter("A table or view that was read or written: any ending of its dataset's name.")
    column: str | None = _filter("A column that was read or written: `revenue`, or `sales.revenue`.")
    agent: str | None = _filter("An agent of the pipeline.")
    session_id: str | None = _filter("The `session_id` label.")
    trace_id: str | None = _filter("The trace id of the `traceparent` label.")
    q: str | None = _filter("Text in the user's question.")
    kind: str | None = _filter("Kinds, comma-separated, or `all`. Default: no catalog or session.")
    status: str | None = _filter("The statement's status.")
    since: int | None = _filter("Sent at or after this ISO 8601 time, UTC by default, or age such as 7d.")  # in µs
    until: int | None = _filter("Sent before this ISO 8601 time; UTC if it names no zone.")
    user: str | None = _filter("The login.")
    user_id: str | None = _filter("The `user_id` label.")
    source: str | None = _filter("The `source` label.")
    consumer: str | None = _filter("The `consumer` label, such as `dashboard:Revenue`.")
    answer_id: str | None = _filter("The answer that the statement was sent for.")
    coverage: str | None = _filter("Coverages, comma-separated.")
    transaction: str | None = _filter("What became of its transaction.")
    error_code: str | None = _filter("The SQLSTATE, or Trino's name for the error.")
    tag: str | None = _filter("A tag, own or inherited, of what was returned or written.")
    tagged: tuple[ShapeWindow, ...] = ()  # The statements that have that tag. The service fills this in.

    @property
    def names(self) -> list[Name]:
        """What `table` and `column` name. A `column` that has no table of its own is one of `table`."""
        table = tuple(split_dotted(self.table)) if self.table else ()
        if not self.column:
            return [Name(table)] if table else []
        *owner, column = split_dotted(self.column)
        return [Name(tuple(owner) or table, column), *([Name(table)] if owner and table else [])]


DESCRIPTIONS: dict[str, str] = {each.name: each.metadata["description"] for each in fields(Filters) if each.metadata}
