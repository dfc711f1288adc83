"""A row's fields as one viewer may see them. Every tenant rule of row provenance is here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lineage.model.execution import Json
from lineage.stamps.history import Change
from lineage.stamps.literals import to_json
from lineage.stamps.origins import LINEAGE_MEMBERS, field_lineage
from lineage.stamps.reader import Row
from lineage.stamps.tables import Column
from lineage.store import Removed

EXPLANATIONS = {
    "statement": None,
    "purged": "Retention has removed the record of the statement that wrote this.",
    "outside": "This was written outside the gateway, or over a connection opened without the stamp parameter.",
    "unrecorded": "This was reported to a gateway, but the store has no statement that claims it.",
    "before_stamping": "This value dates from before stamping, or from the day that its column was added.",
    "hidden": "The change that set this field is not one that this token may see.",
}
_REWRITTEN = (
    "The column has been altered and the table rewritten since this change. That fires no trigger, so after "
    "ALTER COLUMN ... USING the field may now hold another value."
)
_FROM_RECORD = ("query_id", "tenant_id", "user_question", "source", "note")
_LISTS = ("agent_pipeline", "parents", "source_lineage")


@dataclass(frozen=True, slots=True)
class Visibility:
    """Which of a row's changes a viewer may see. For an all-tenants token both sets are None, which means all."""

    visible: Collection[str] | None  # the stamps of this tenant's statements, and of the shared tenant's
    own: Collection[str] | None  # the stamps of this tenant's alone
    record: Callable[[str], Json | Removed | None]  # finds the statement behind a stamp

    def sees(self, change: Change) -> bool:
        return self.visible is None or change.write.stamp in self.visible

    def made(self, change: Change) -> bool:
        return self.own is None or change.write.stamp in self.own


def shown_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def deleted(row: Row, visibility: Visibility) -> bool | None:
    if not row.changes:
        return False
    return row.changes[-1].ends_row if visibility.sees(row.changes[-1]) else None


def earlier_rows(row: Row, visibility: Visibility) -> list[Json]:
    """Newest first. Each `stamp`, given with the key, looks that row up."""
    return [
        {
            "stamp": change.write.stamp,
            "query_id": _query_id(visibility.record(change.write.stamp)),
            "operation": change.operation,
            "written_at": shown_time(change.write.at),
        }
        for change in reversed(row.earlier_rows)
        if visibility.sees(change)
    ]


def _query_id(record: Json | Removed | None) -> str | None:
    if isinstance(record, Removed):
        return record.query_id
    return record["query_id"] if record else None


def field(row: Row, column: Column, visibility: Visibility, limit: int, before: int | None = None) -> Json:
    """With `before`, the history is a page of only that many of the oldest changes. New changes do not shift it."""
    changes = [change for change in row.changes if change.touches(column.number)]
    seen = [index for index, change in enumerate(changes) if visibility.sees(change)]
    earlier = len(seen[:before]) - limit
    latest = _latest(row, changes, column, visibility)
    return latest | {
        "since": latest["written_at"],
        "history": [_described(changes, index, column, visibility) for index in reversed(seen[:before][-limit:])],
        "history_total": len(seen),
        "history_truncated": earlier > 0,
        "next_cursor": str(earlier) if earlier > 0 else None,
    }


def _latest(row: Row, changes: Sequence[Change], column: Column, visibility: Visibility) -> Json:
    if not changes or not visibility.sees(changes[-1]):
        return _blank("hidden" if changes else "before_stamping")
    latest = _described(changes, len(changes) - 1, column, visibility)
    if changes[-1].ends_row or row.rewrites.get(column.number, 0) < changes[-1].write.xid:
        return latest
    return latest | {
        "maybe_rewritten": True,
        "explanation": " ".join(filter(None, [latest["explanation"], _REWRITTEN])),
    }


def _blank(origin: str) -> Json:
    unknown = dict.fromkeys((*_FROM_RECORD, "operation", "written_at", "stamp", "column_note", *LINEAGE_MEMBERS))
    return {
        "origin": origin,
        "explanation": EXPLANATIONS[origin],
        **unknown,
        **{name: [] for name in (*_LISTS, "possible")},
    }


def _described(changes: Sequence[Change], index: int, column: Column, visibility: Visibility) -> Json:
    change, write = changes[index], changes[index].write
    record = visibility.record(write.stamp)
    if record is None:
        origin = _blank("unrecorded" if write.announced else "outside")
    elif isinstance(record, Removed):
        origin = _blank("purged") | {"query_id": record.query_id}
    else:
        origin = _blank("statement") | _from_record(record, change, write.columns[column.number].name)
    facts = {"operation": change.operation, "written_at": shown_time(write.at), "stamp": write.stamp}
    values = _values(change, changes[index - 1] if index else None, column, visibility)
    return origin | facts | {side: to_json(text, column) for side, text in values}


def _from_record(record: Json, change: Change, column: str) -> Json:
    return {
        **{name: record[name] for name in (*_FROM_RECORD, *_LISTS)},
        "column_note": record["labels"].get(f"note.{column}"),
        **field_lineage(record, change, column),
    }


def _values(change: Change, before: Change | None, column: Column, visibility: Visibility) -> Iterator[tuple[str, Any]]:
    """A tenant is shown only what it wrote itself. The old side is its own if the change before left that value."""
    if (old := _kept(change, change.old_values, column)) is not None and (
        visibility.own is None
        or (before and visibility.made(before) and _kept(before, before.new_values, column) == old)
    ):
        yield "old", old[0]
    if (new := _kept(change, change.new_values, column)) is not None and visibility.made(change):
        yield "new", new[0]


def _kept(change: Change, values: Sequence[str | None] | None, column: Column) -> tuple[str | None] | None:
    """None when no value was kept, which is not the same as NULL."""
    return None if values is None else (values[change.write.columns[column.number].number - 1],)
