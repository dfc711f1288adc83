"""What a list's filters need from the graph: the statements that have a tag, and why a list may be empty.

An empty list reads as "nobody did this". So when it is empty because a filter names nothing known, the reply says so.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from lineage.model.errors import nearest
from lineage.model.execution import Viewer
from lineage.model.filters import Filters, Name, ShapeWindow
from lineage.model.names import dotted, split_dotted
from lineage.store.filtering import filtered
from lineage.store.flows import search
from lineage.store.flows.spread import Spread
from lineage.store.flows.tags import declared, may_see, spread_of, tagging
from lineage.store.former_names import is_named
from lineage.store.graph.reader import Reader
from lineage_client.graph import names
from lineage_client.graph.ids import name_of

_CANDIDATES = 1000
_SUGGESTIONS = 5
_LABELS = ("agent", "source", "consumer", "user", "user_id", "session_id", "trace_id", "answer_id")
_NODE_TYPES = {"agent": ["agent"], "source": ["source"], "consumer": ["dashboard", "model", "feature_view"]}


def tagged(reader: Reader, tag: str) -> tuple[ShapeWindow, ...]:
    spread = spread_of_tag(reader, tag)
    shapes = search.shapes_with(reader.tx, search.terms_of(spread))
    return search.windows(search.loaded(reader.tx, shapes), partial(tagging, spread))


def spread_of_tag(reader: Reader, tag: str) -> Spread:
    origins = [each for each in declared(reader.tx, reader.settings) if each.has_tag(tag)]
    return spread_of(reader.tx, reader.settings, origins)


def is_visible(reader: Reader, spread: Spread) -> bool:
    """A tenant knows of a tag if it has used a table that the tag has reached."""
    return any(may_see(reader, place) for place in spread.places)


def near_tags(reader: Reader, tag: str) -> list[str]:
    known = {origin.tag.casefold(): origin.tag for origin in declared(reader.tx, reader.settings) if origin.tag}
    near = [known[each] for each in get_close_matches(tag.casefold().lstrip("#"), sorted(known))]
    return [each for each in near if is_visible(reader, spread_of_tag(reader, each))]


def unknown_values(reader: Reader, viewer: Viewer, filters: Filters) -> Iterator[str]:
    """A warning for each filter that matches no statement even by itself, and names nothing in the graph either."""

    def finds_any(alone: Filters) -> bool:
        return bool(filtered(reader.tx, viewer, alone, cursor=None, now=0).newest(reader.tx, 1))

    for name in filters.names:
        text = str(name)
        alone = Filters(column=text, kind="all") if name.column else Filters(table=text, kind="all")
        if not _is_in_graph(reader, name, text) and not finds_any(alone):
            yield f"No {'column' if name.column else 'table'} {text} is known.{_suggesting(near_names(reader, name))}"
    if filters.tag and not is_visible(reader, spread_of_tag(reader, filters.tag)):
        yield f"Nothing has the tag {filters.tag}.{_suggesting(near_tags(reader, filters.tag))}"
    for label in _LABELS:
        if (value := getattr(filters, label)) and not finds_any(Filters(kind="all", **{label: value})):
            yield f"No recorded statement has the {label} {value}.{_suggesting(_near_labels(reader, label, value))}"


def _is_in_graph(reader: Reader, name: Name, text: str) -> bool:
    parts = split_dotted(text)
    found = reader.matching("column" if name.column else "dataset", f"{text.casefold()}\n", _CANDIDATES)
    return any(is_named(name_of(node), parts) for node in found)


def near_names(reader: Reader, name: Name) -> list[str]:
    """The table's name and the column's may both be misspelt."""
    tables = [name_of(node) for node in names.near(reader, dotted(*name.table), ["dataset"])] if name.table else []
    if name.column is None:
        return tables
    of_tables = [name_of(node) for table in tables for node in reader.columns(table)]
    near = [each for each in of_tables if nearest(name.column, split_dotted(each)[-1:])]
    return near[:_SUGGESTIONS] or [name_of(node) for node in names.near(reader, name.column, ["column"])]


def _near_labels(reader: Reader, label: str, value: str) -> list[str]:
    if label == "consumer":  # Its value is a node's whole id.
        return names.near(reader, value.split(":", 1)[-1], _NODE_TYPES[label])
    return [name_of(node) for node in names.near(reader, value, _NODE_TYPES.get(label, []))]


def _suggesting(near: Sequence[str]) -> str:
    return f" Did you mean: {', '.join(near)}" if near else ""
