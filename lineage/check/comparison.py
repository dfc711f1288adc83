"""Resolves one statement or definition before and after a migration, and says how the two differ."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from lineage.analysis.declarations.routines import same_types
from lineage.analysis.observing.observations import Fault, Observations, SeenWrite, Uses
from lineage.analysis.observing.observe import Subject, observe
from lineage.analysis.values import Value
from lineage.catalog.entries import CatalogKey, object_key
from lineage.check.catalog_copy import CatalogCopy
from lineage.check.edits import Caution, Edit, Edits, shown
from lineage.check.step import counterpart
from lineage.check.values import Finding
from lineage.model.catalog import BaseColumn
from lineage.model.names import TableName, dotted
from lineage.model.routines import Routine, Signature

_MOST_NAMED = 5


class Resolved(NamedTuple):
    seen: Observations
    consulted: frozenset[CatalogKey]


def resolve(subject: Subject, catalog: CatalogCopy, database: str | None, search_path: Sequence[str]) -> Resolved:
    catalog.consulted.clear()
    seen = observe(subject, catalog.dialect, catalog, database, search_path)
    for problem in _broken_constraints(seen, catalog):
        seen.fault("column", problem)
    return Resolved(seen, frozenset(catalog.consulted))


def _broken_constraints(seen: Observations, catalog: CatalogCopy) -> Iterator[str]:
    for write in seen.writes:
        known = catalog.constraints_of(write.table)
        unset = known.not_null - known.filled - (write.columns.keys() - write.defaults)
        for column in sorted(unset if write.event == "insert" else unset & write.defaults):
            yield f"{dotted(write.table.name, column)} is NOT NULL and has no default, and is given no value"
        for column in sorted(write.nulls & known.not_null):
            yield f"{dotted(write.table.name, column)} is NOT NULL, and is set to NULL"
    for table, columns, name in seen.arbiters:
        unique = catalog.constraints_of(table).unique
        if name not in unique and columns not in unique.values():
            yield f"{table.name} has no unique index for this ON CONFLICT"
    # `SELECT id, name FROM t GROUP BY id` is only valid while `id` is the primary key.
    loose = {
        each.value.origin.table for each in seen.outputs if each.value.origin and each.value.origin not in seen.grouped
    }
    for table in loose & {column.table for column in seen.grouped}:
        known = catalog.constraints_of(table)
        if not {BaseColumn(table, each) for each in known.unique.get(known.primary or "", [""])} <= seen.grouped:
            yield f"it returns a column of {table.name} that it does not group by"


class Comparison:
    def __init__(self, before: CatalogCopy, after: CatalogCopy, edits: Edits) -> None:
        self._before = before
        self._after = after
        self._edits = edits

    def breaks(self, old: Resolved | None, new: Resolved) -> list[Finding]:
        """The faults that are new. Once a relation is missing, those of its columns say nothing more."""
        known = old.seen.faults if old else {}
        faults = [fault for fault in new.seen.faults if fault not in known]
        if not faults and new.seen.failure and old and not old.seen.failure:
            faults = [Fault("routine", new.seen.failure)]
        faults = [fault for fault in faults if fault.kind == "relation"] or faults
        consulted = new.consulted | (old.consulted if old else frozenset())
        found = [self.finding(fault.problem, consulted, breaks=True) for fault in faults]
        lost = (self._edits.lost_types.get(name) for name in sorted(new.seen.types))
        return found + [_caused("it casts to a type that is gone", edit, breaks=True) for edit in lost if edit]

    def findings(self, old: Resolved, new: Resolved) -> list[Finding]:
        if found := self.breaks(old, new):
            return found
        before, after, consulted = old.seen, new.seen, old.consulted | new.consulted
        found = [self.finding(problem, consulted, breaks=True) for problem in _misaligned_copy(before, after)]
        problems = (
            *self._other_names(before, after),
            *self._other_result(before, after),
            *self._other_writes(before, after),
        )
        uses = before.all_uses()
        found += [*self._replaced(uses), *self._cautions(before, uses)]
        return list(dict.fromkeys([*found, *(self.finding(each, consulted, breaks=False) for each in problems)]))

    def finding(self, problem: str, consulted: Collection[CatalogKey], *, breaks: bool) -> Finding:
        return _caused(problem, self._edits.cause(consulted, problem), breaks=breaks)

    def _former(self, columns: Iterable[BaseColumn | None]) -> set[BaseColumn]:
        return {self._edits.former_column(column) for column in columns if column}

    def _other_names(self, before: Observations, after: Observations) -> Iterator[str]:
        moved = False
        for site, tables in after.relations.items():
            if site in before.relations and set(map(self._edits.former_table, tables)) != before.relations[site]:
                moved = True
                yield f"{dotted(*site.name)} now stands for another relation, {shown(min(tables))}"
        texts = {site.text for site in before.relations}
        for site, values in after.columns.items() if not moved else ():
            now = {each.origin for each in values if each.origin}
            if site.text in texts and self._former(now) != _origins(before.columns.get(site, ())):
                yield f"{dotted(*site.name)} now stands for {_listed(shown(*each) for each in now) or 'something else'}"
        for site, signatures in after.calls.items():
            if site.text in before.uses and not _are_same(before.calls.get(site, set()), signatures):
                yield f"{dotted(*site.name)}() now calls {_listed(map(str, signatures))}"
        for site, names in after.compared.items():
            if differing := names ^ before.compared.get(site, names):
                yield f"{site.name[0]} now compares other columns: {_listed(differing)}"

    def _other_result(self, before: Observations, after: Observations) -> Iterator[str]:
        old, new = ([each.name or "" for each in seen.outputs] for seen in (before, after))
        if before.statement is None:
            return
        if old != new:
            gained, lost = [each for each in new if new.count(each) > old.count(each)], set(old) - set(new)
            parts = [f"gains {_listed(gained)}"] * bool(gained) + [f"loses {_listed(lost)}"] * bool(lost)
            yield f"its result {' and '.join(parts) or 'has its columns in another order or number'}"
        elif len(after.unseen) <= len(before.unseen):  # A text that a rename has made unreadable hides its inputs.
            for was, now in zip(before.outputs, after.outputs, strict=True):
                if differing := self._former(now.value.inputs) ^ set(was.value.inputs):
                    names = _listed(each.column for each in differing)
                    yield f"its output {now.label or now.name} is made of other columns: {names}"

    def _other_writes(self, before: Observations, after: Observations) -> Iterator[str]:
        if [each.event for each in before.writes] != [each.event for each in after.writes]:
            return  # Other triggers or routines run, which is told as such.
        for was, now in zip(before.writes, after.writes, strict=True):
            if tuple(map(self._edits.former_column, now.stated)) != was.stated:
                names = _listed(each.column for each in now.stated)
                yield f"its values now go into other columns of {now.table.name}: {names}"
            elif len(after.unseen) <= len(before.unseen):
                for column in (each.column for each in now.stated):
                    old, new = was.columns.get(column), now.columns.get(column)
                    if old and new and self._former(new.inputs) != set(old.inputs):
                        yield f"{dotted(now.table.name, column)} is now filled from other columns"

    def _replaced(self, uses: Uses) -> Iterator[Finding]:
        for name in sorted(uses.relations & self._after.written.keys()):
            old, new = self._before.relation(name), self._after.relation(name)
            if old and new and old.sql and new.sql and old.sql != new.sql and not self._edits.is_new(name):
                yield self._last_edit(name, f"it reads {shown(name)}, which gets another query")
        for signature in sorted(uses.routines, key=str):
            if (key := object_key("routine", signature.name)) in self._after.written:
                was = next(
                    (each for each in self._before.routines(signature.name) if each.signature == signature), None
                )
                now = was and counterpart(was, self._after.routines(signature.name))
                if was and now and _behaviour(was) != _behaviour(now):
                    yield self._last_edit(key, f"it runs {signature}, which gets another definition")

    def _last_edit(self, key: CatalogKey, problem: str) -> Finding:
        return Finding(False, problem, max((edit.line for edit in self._edits.made if edit.key == key), default=None))

    def _cautions(self, seen: Observations, uses: Uses) -> Iterator[Finding]:
        tables = {*uses.relations, *(write.table for write in seen.writes)}
        for table in sorted(tables & self._edits.cautions.keys()):
            for caution in self._edits.cautions[table]:
                if self._lasts(table, caution) and (occasion := _occasion(caution, table, seen.writes, uses)):
                    yield _caused(occasion, caution.edit, breaks=False)

    def _lasts(self, table: TableName, caution: Caution) -> bool:
        """A trigger that is dropped and made again as it was changes nothing."""
        old, new = self._before.relation(table), self._after.relation(TableName._make(caution.edit.key))
        aspect = caution.aspect
        return not (aspect and old and new and getattr(old.logic, aspect) == getattr(new.logic, aspect))


def _caused(problem: str, edit: Edit | None, *, breaks: bool) -> Finding:
    return (
        Finding(breaks, f"{problem} (the migration {edit.description})", edit.line)
        if edit
        else Finding(breaks, problem, None)
    )


def _occasion(caution: Caution, table: TableName, writes: Sequence[SeenWrite], uses: Uses) -> str | None:
    column, occasions = caution.column, caution.occasions
    for write in (each for each in writes if each.table == table):
        is_set = column in write.columns and column not in write.defaults
        if write.event in occasions and (column is None or is_set):
            return f"it writes {shown(table, column) if column else shown(table)}"
        if "omits" in occasions and not is_set and (write.event == "insert" or column in write.defaults):
            return f"it leaves {shown(table, column or '')} to its default"
    if "uses" in occasions and column and BaseColumn(table, column) in uses.columns:
        return f"it uses {shown(table, column)}"
    return f"it reads {shown(table)}" if "read" in occasions else None


def _misaligned_copy(before: Observations, after: Observations) -> Iterator[str]:
    """The client sends as many fields as it did before."""
    is_copy = before.statement is not None and before.statement.tokens[0].key == "copy"
    if is_copy and before.writes and after.writes:
        sent, wanted = len(before.writes[-1].stated), len(after.writes[-1].stated)
        if sent != wanted:
            yield f"COPY into {after.writes[-1].table.name} sends {sent} fields for {wanted} columns"


def _origins(values: Iterable[Value]) -> set[BaseColumn]:
    return {each.origin for each in values if each.origin}


def _are_same(old: set[Signature], new: set[Signature]) -> bool:
    return len(old) == len(new) and all(
        any(a.name == b.name and same_types(a.types, b.types) for b in new) for a in old
    )


def _behaviour(routine: Routine) -> object:
    defaults = [each.default is None for each in routine.arguments]
    return (
        (routine.body or "").split(),
        routine.language,
        routine.strict,
        routine.security_definer,
        routine.search_path,
        defaults,
    )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    more = f" and {len(ordered) - _MOST_NAMED} more" if len(ordered) > _MOST_NAMED else ""
    return ", ".join(ordered[:_MOST_NAMED]) + more
