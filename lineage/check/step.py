"""Applies the changes of one statement to the catalog's copy, and notes each as an edit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.analysis.declarations.dependants import changes_to_dependants
from lineage.analysis.declarations.routines import same_types
from lineage.analysis.observing.observations import Uses
from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, schema_name
from lineage.check.catalog_copy import CatalogCopy
from lineage.check.dependants import Dependant, dependants
from lineage.check.edits import Edit, Edits, Occasion, shown
from lineage.model.catalog import (
    TEMP_SCHEMA,
    BaseColumn,
    Change,
    Define,
    Drop,
    DropSchema,
    Relation,
    RenameSchema,
    SetRoutines,
)
from lineage.model.check import BlindSpot
from lineage.model.execution import DatasetChange
from lineage.model.names import TableName, dotted, split_dotted
from lineage.model.routines import Routine
from lineage.session.replay import Replay

WRITES: tuple[Occasion, ...] = ("insert", "update", "delete")
# The fields of `TableLogic` that change what statements do: what they are called, and which statements.
_ASPECTS: dict[str, tuple[str, tuple[Occasion, ...]]] = {
    "triggers": ("triggers", WRITES),
    "rules": ("rules", WRITES),
    "generated": ("generated columns", ("insert", "update")),
    "referenced_by": ("foreign keys that refer to it", ("update", "delete")),
    "policies": ("policies", ("read", *WRITES)),
    "row_security": ("row security", ("read", *WRITES)),
    "force_row_security": ("row security", ("read", *WRITES)),
    "security_invoker": ("security_invoker", ("read", *WRITES)),
}


class Misfit(Exception):
    """The engine would refuse the statement, since the catalog is not as it expects."""


class Obstacle(NamedTuple):
    """A definition that the migration drops without naming it, or that makes it fail."""

    dependant: Dependant
    former: TableName | None  # the former name of its relation
    problem: str
    line: int
    is_cascaded: bool  # so it is no loss if a later statement makes it again


@dataclass(slots=True)
class Progress:
    """All that a migration has done so far."""

    catalog: CatalogCopy
    is_whole: bool  # A name that the catalog lacks does not exist.
    edits: Edits = field(default_factory=Edits)
    obstacles: list[Obstacle] = field(default_factory=list)
    blind_spots: list[BlindSpot] = field(default_factory=list)


class Step:
    def __init__(self, progress: Progress, line: int) -> None:
        self.progress = progress
        self.catalog = progress.catalog
        self.edits = progress.edits
        self.line = line

    def edit(self, key: CatalogKey, description: str, column: str | None = None) -> Edit:
        return self.edits.add(self.line, key, description, column)

    def blind_spot(self, code: str, detail: str) -> None:
        self.progress.blind_spots.append(BlindSpot(code, detail, line=self.line))

    def missing(self, problem: str) -> None:
        """What a tenant may not see is missing in the same way as what does not exist, so that it cannot tell."""
        if self.progress.is_whole:
            raise Misfit(problem)
        self.blind_spot("unknown_name", f"{problem}, as far as this check can see")

    def refuse(self, dependant: Dependant, problem: str, *, is_cascaded: bool = False) -> None:
        owner = dependant.owner
        former = self.edits.former_table(owner) if isinstance(owner, TableName) else None
        if isinstance(owner, TableName) and self.edits.is_new(owner):
            former = owner
        self.progress.obstacles.append(Obstacle(dependant, former, problem, self.line, is_cascaded))

    def retype(self, columns: Iterable[BaseColumn]) -> None:
        found = dependants(self.catalog, Uses(columns=set(columns)), recursively=False)
        for each, used in found.items():
            if each.kind != "foreign key":
                self.refuse(each, f"the migration would fail: it changes the type of {used}, which {each} uses")

    def apply(self, changes: Sequence[Change], *, cascade: bool) -> None:
        is_postgres, gone = self.catalog.dialect == "postgres", self._gone(changes)
        is_drop = bool(gone.relations or gone.columns or gone.routines)
        lost = dependants(self.catalog, gone, recursively=True) if is_postgres and is_drop else {}
        for each, used in lost.items():
            problem = f"the migration would fail: it drops {used} without CASCADE, and {each} uses that"
            self.refuse(each, f"CASCADE drops {each}, which uses {used}" if cascade else problem, is_cascaded=cascade)
        if is_postgres and not is_drop:
            self._replay(changes_to_dependants(changes, self.catalog, self.catalog.relations), is_stated=False)
        self._replay([*changes, *self._owned_sequences(gone)], is_stated=True)
        for each in lost:
            if removal := each.removal(self.catalog):
                self._replay([removal], is_stated=True)

    def _owned_sequences(self, gone: Uses) -> list[Change]:
        return [
            Drop(table._replace(name=sequence))
            for table in {*gone.relations, *(column.table for column in gone.columns)}
            for column, sequence in self.catalog.constraints_of(table).sequences.items()
            if table in gone.relations or BaseColumn(table, column) in gone.columns
        ]

    def _gone(self, changes: Sequence[Change]) -> Uses:
        gone, routines = Uses(), [each for each in changes if isinstance(each, SetRoutines)]
        for change in changes:
            if isinstance(change, Drop):
                gone.relations.update(self._with_partitions(change.name))
            elif isinstance(change, DropSchema):
                for key in self.catalog.members(change.database, change.schema):
                    entry = self.catalog.entry(key) or Entry()
                    gone.relations.update([entry.relation.name] if entry.relation else [])
                    gone.routines.update(each.signature for each in entry.routines)
            elif (
                isinstance(change, Define)
                and not change.is_new
                and (old := self.catalog.relation(change.relation.name))
            ):
                gone.columns.update(BaseColumn(old.name, each) for each in old.columns.keys() - change.relation.columns)
        if all(len(each.overloads) < len(self.catalog.routines(each.name)) for each in routines):  # It renames none.
            for change in routines:
                dropped = (each for each in self.catalog.routines(change.name) if each not in change.overloads)
                gone.routines.update(each.signature for each in dropped)
        return gone

    def _with_partitions(self, name: TableName) -> list[TableName]:
        names = [name]
        for each in names:
            if (relation := self.catalog.relation(each)) and relation.logic.partition_key is not None:
                names += relation.logic.children
        return names

    def _replay(self, changes: Sequence[Change], *, is_stated: bool) -> None:
        for change in changes:
            replay = Replay(self.catalog, lambda name: dotted(*name))
            replay.apply(change)
            is_renamed = isinstance(change, RenameSchema) or any(
                "rename" in each.action for each in replay.dataset_changes
            )
            for each in replay.dataset_changes:
                self._note(each, replay.written)
            for key, entry in replay.written.items() if is_stated else ():
                self._note_entry(key, self.catalog.entry(key) or Entry(), entry or Entry(), is_renamed=is_renamed)
            self.catalog.written |= replay.written
            for key in (key for key, entry in replay.written.items() if entry and key.name and key.schema):
                self.catalog.written.setdefault(schema_name(key.database, key.schema), Entry())

    def _note(self, change: DatasetChange, written: dict[CatalogKey, Entry | None]) -> None:
        name, constraints = TableName(*split_dotted(change.dataset)), self.catalog.constraints
        match change:
            case DatasetChange("create"):
                self._note_creation(name, (written[name] or Entry()).relation)
            case DatasetChange("drop"):
                constraints.pop(name, None)
                self.edit(name, f"drops {shown(name)}")
            case DatasetChange("rename", to=str(to)):
                new = TableName(*split_dotted(to))
                constraints[new] = self.catalog.constraints_of(name)
                self.edits.rename_table(name, new)
                for key in (name, new):
                    self.edit(key, f"renames {shown(name)} to {shown(new)}")
            case DatasetChange("rename_column", to=str(to), column=str(column)):
                constraints[name] = self.catalog.constraints_of(name).with_column_renamed(column, to)
                self.edits.rename_column(name, column, to)
                for each in (column, to):
                    self.edit(name, f"renames {shown(name, column)} to {dotted(to)}", each)
            case DatasetChange("drop_column", column=str(column)):
                constraints[name] = self.catalog.constraints_of(name).without_column(column)
                self.edit(name, f"drops {shown(name, column)}", column)
            case DatasetChange("detach", to=str(to)):
                parent = TableName(*split_dotted(to))
                self.edits.caution(self.edit(parent, f"detaches {shown(name)} from {shown(parent)}"), "read", *WRITES)

    def _note_creation(self, name: TableName, relation: Relation | None) -> None:
        """A view that is made again is the same view, with another query. A table is another table."""
        old = self.catalog.relation(name)
        self.edit(name, f"{'replaces' if old else 'creates'} {shown(name)}")
        if not (relation and relation.kind != "table" and self.catalog.was_view(name) and not self.edits.is_new(name)):
            self.edits.create_table(name)

    def _note_entry(self, key: CatalogKey, old: Entry, new: Entry, *, is_renamed: bool) -> None:
        if isinstance(key, ObjectKey):
            self._note_routines(key, old.routines, new.routines)
        elif old.relation and new.relation and key.schema != TEMP_SCHEMA and not is_renamed:
            for column in new.relation.columns if new.relation.kind == "table" else ():
                if column not in old.relation.columns:
                    # It may take the place of one that was dropped, which a star does not show.
                    self.edits.caution(self.edit(key, f"adds {shown(key, column)}", column), "uses")
                    self.edits.add_column(key, column)
            for aspect, (words, occasions) in _ASPECTS.items():
                if getattr(old.logic, aspect) != getattr(new.logic, aspect):
                    self.edits.caution(
                        self.edit(key, f"changes the {words} of {shown(key)}"), *occasions, aspect=aspect
                    )

    def _note_routines(self, key: ObjectKey, old: Sequence[Routine], new: Sequence[Routine]) -> None:
        for routine in old:
            if routine not in new:
                self.edit(key, f"{'replaces' if counterpart(routine, new) else 'drops or renames'} {routine.signature}")
        for routine in new:
            if not counterpart(routine, old):
                self.edit(key, f"creates {routine.signature}")


def counterpart(routine: Routine, overloads: Iterable[Routine]) -> Routine | None:
    """The overload that takes the same types, however they are spelled."""
    return next((each for each in overloads if same_types(each.signature.types, routine.signature.types)), None)
