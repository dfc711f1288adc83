"""Audits: who received the values of a column or of a tag, directly or through anything made from them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from lineage.model.audit import HOWS, Access, Audit, How
from lineage.model.errors import NotFound, bad_parameter
from lineage.model.execution import Shape, Viewer, timestamp
from lineage.model.filters import Filters, Name, ShapeWindow
from lineage.model.names import split_dotted
from lineage.service import lists
from lineage.store import executions, former_names, search_terms
from lineage.store.executions import StoredExecution
from lineage.store.filtering import filtered
from lineage.store.flows import blind_spots, search, tags
from lineage.store.flows.accesses import Contact, accesses_of, contacts_of
from lineage.store.flows.model import ALWAYS, Column
from lineage.store.flows.spread import Holding, Origin, Spread
from lineage.store.graph.reader import Reader
from lineage.store.search import Place, Search, bad_cursor
from lineage_client.graph.ids import name_of

_JUDGED_SHAPES = 1000  # With more, it is quicker to judge only the statements of the page.
_FIRST_STEP, _LARGEST_STEP = 128, 2000
_EXAMINED = 20_000  # statements for one page, which may then be short
_CANDIDATES = 100
_CURSOR = re.compile(r"(.+)\.([0-9]{1,6})")
_OTHER_TENANTS = "Only the statements of your own tenant and the shared one are listed."


class _Position(NamedTuple):
    """A statement, and how many of its accesses have been given."""

    place: Place
    given: int

    @property
    def cursor(self) -> str:
        return f"{self.place.cursor}.{self.given}"

    @classmethod
    def parse(cls, cursor: str) -> _Position:
        if not (match := _CURSOR.fullmatch(cursor)):
            raise bad_cursor()
        return cls(Place.parse(match[1]), int(match[2]))


class Auditor:
    """One audit, within one read of the store."""

    def __init__(self, reader: Reader, viewer: Viewer, filters: Filters, hows: Collection[How]) -> None:
        if bool(filters.column) == bool(filters.tag):
            raise bad_parameter("column", "give either `column` or `tag`")
        self._reader, self._viewer, self._hows, self._now = reader, viewer, hows, reader.presenter.now
        self._tag, self._filters = filters.tag or None, replace(filters, column=None, tag=None)
        self._spread = _of_tag(reader, filters.tag) if filters.tag else _of_column(reader, filters.column or "")
        self._contacts = cache(partial(contacts_of, self._spread))

    def page(self, limit: int, cursor: str | None, pending: int) -> Audit:
        """Every page has the blind spots of the whole audit."""
        reader = self._reader
        accesses, following = self._accesses(limit, _Position.parse(cursor) if cursor else None)
        datasets = frozenset(place.dataset for place in self._spread.places)
        spots = blind_spots.blind_spots(reader, self._viewer, self._filters, self._tag, datasets)
        oldest = blind_spots.complete_since(reader.tx, self._viewer)
        warnings = [] if accesses or cursor else list(lists.unknown_values(reader, self._viewer, self._filters))
        return Audit(
            accesses=accesses,
            next_cursor=following.cursor if following else None,
            blind_spots=spots.found,
            blind_spots_truncated=spots.truncated,
            complete_since=timestamp(oldest) if oldest else None,
            pending=pending,
            warnings=[*warnings, _OTHER_TENANTS] if reader.visibility.hides_unused else warnings,
        )

    def _accesses(self, limit: int, start: _Position | None) -> tuple[list[Access], _Position | None]:
        found: list[Access] = []
        for examined, stored in enumerate(self._statements(start.place if start else None)):
            execution = stored.execution
            place = Place(execution.started, stored.id)
            given = start.given if start and start.place == place else 0
            accesses = [
                each for each in accesses_of(self._contacts(execution.shape), execution) if each.how in self._hows
            ]
            room = limit - len(found)
            found += [self._access(stored, each) for each in accesses[given : given + room]]
            if len(accesses) - given > room or examined >= _EXAMINED:
                return found, _Position(place, min(given + room, len(accesses)))
        return found, None

    def _statements(self, first: Place | None) -> Iterator[StoredExecution]:
        """Those that may have an access, the newest first."""
        tx = self._reader.tx
        candidates = filtered(tx, self._viewer, self._filters, None, self._now)
        self._narrow(candidates, search.shapes_with(tx, search.terms_of(self._spread)))
        if first:
            candidates.before = min(candidates.before, Place(first.started, min(first.id + 1, 2**63 - 1)))
        step = _FIRST_STEP
        while places := candidates.newest(tx, step):
            yield from (each.as_of(self._now) for each in executions.load(tx, [place.id for place in places]))
            if len(places) < step:
                return
            candidates.before, step = places[-1], min(step * 4, _LARGEST_STEP)

    def _narrow(self, candidates: Search, shapes: list[int]) -> None:
        """Any run may turn out to be `used` by having no rows, or `returned` by an error that quotes a value."""
        is_copies_only = set(self._hows) == {"copied"}
        if len(shapes) > _JUDGED_SHAPES:
            candidates.within([ShapeWindow(frozenset(shapes), *ALWAYS)])
            if is_copies_only:
                candidates.where("grp.kind <> 'read'")
            return
        loaded = list(search.loaded(self._reader.tx, shapes))
        candidates.within(search.windows(loaded, partial(self._holdings, self._hows if is_copies_only else HOWS)))
        if "used" not in self._hows:
            moving = [key for key, shape in loaded if self._holdings(self._hows, shape)]
            candidates.where("(e.error_code <> '' OR grp.shape + 0 IN ?)", moving)

    def _holdings(self, hows: Collection[How], shape: Shape) -> list[Holding]:
        return [contact.holding for contact in self._contacts(shape) if contact.how in hows]

    def _access(self, stored: StoredExecution, contact: Contact) -> Access:
        execution, context = stored.execution, stored.execution.context
        lineage, labels = execution.shape.lineage, context.labels
        named = {*lineage.view_datasets, *(source.dataset for source in lineage.sources)}

        def shown(column: Column) -> str | None:
            return str(column) if column.dataset in named or tags.may_see(self._reader, column) else None

        return Access(
            query_id=stored.query_id,
            timestamp=timestamp(execution.started),
            user=context.user,
            role=context.role,
            user_id=labels.get("user_id"),
            agent_pipeline=search_terms.agent_pipeline(labels),
            user_question=labels.get("user_question"),
            rows=execution.rows,
            column=shown(contact.holding.source),
            how=contact.how,
            through=[*map(shown, contact.through)],
            status=execution.status,
            tenant_id=context.tenant,
            consumer=labels.get("consumer"),
            answer_id=search_terms.answer_id(labels),
            inferred=contact.holding.inferred,
        )


def _of_tag(reader: Reader, tag: str) -> Spread:
    spread = lists.spread_of_tag(reader, tag)
    if not lists.is_visible(reader, spread):
        raise NotFound(f"Nothing has the tag {tag!r}.", suggestions=lists.near_tags(reader, tag))
    return spread


def _of_column(reader: Reader, text: str) -> Spread:
    return tags.spread_of(reader.tx, reader.settings, [Origin(_column_meant(reader, text))])


def _column_meant(reader: Reader, text: str) -> Column:
    """`text` is a node's id or any ending of a column's name, in any letter case."""
    text = text.strip().removeprefix("column:")
    *table, column = parts = split_dotted(text)
    if reader.nodes([f"column:{text}"]):
        return tags.column_named(text)
    found = [name_of(node) for node in reader.matching("column", f"{text.casefold()}\n", _CANDIDATES)]
    fits = [name for name in found if former_names.is_named(name, parts)]
    fits = [name for name in fits if split_dotted(name)[-len(parts) :] == parts] or fits
    if len(fits) == 1:
        return tags.column_named(fits[0])
    if fits:
        raise NotFound(f"Several columns are named {text!r}; give more of the name.", suggestions=fits[:10])
    name = Name(tuple(table), column)
    renamed = [str(each) for each in former_names.later_names(reader.tx, name) if reader.nodes([f"column:{each}"])]
    raise NotFound(f"No column {text!r} is known.", suggestions=renamed or lists.near_names(reader, name))
