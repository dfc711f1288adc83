"""The order of a check: apply the migration, compare the definitions, and then any statements that are brought."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from lineage.analysis.errors import Opaque
from lineage.analysis.invocation import LoneTrigger
from lineage.analysis.observing.observations import Fault
from lineage.analysis.observing.observe import Subject
from lineage.analysis.tokens import SqlText
from lineage.check.catalog_copy import CatalogCopy, Source
from lineage.check.comparison import Comparison, resolve
from lineage.check.concern import Concern, word_for, words_of
from lineage.check.dependants import table_texts
from lineage.check.migration import Migration
from lineage.check.recorded import by_stored_lineage, text_of
from lineage.check.step import Obstacle, Progress, counterpart
from lineage.check.values import Applied, Entries, Finding, Job, RecordedStatement, Verdict
from lineage.model.analysis import view_query_sql
from lineage.model.catalog import Relation
from lineage.model.check import BlindSpot
from lineage.model.names import TableName, split_dotted
from lineage.model.routines import Routine, Signature

_HIDE_NAMES = ("dynamic_sql", "procedure", "user_function", "unreadable_view")


class Checker:
    def __init__(self, job: Job, ask: Callable[[TableName], Entries]) -> None:
        source, dialect = Source(job.catalog, ask), job.upstream.dialect
        self._job = job
        self._before, self._after = CatalogCopy(source, dialect), CatalogCopy(source, dialect)
        self._progress = Progress(self._after, job.catalog.is_whole)
        self._edits = self._progress.edits
        self._comparison = Comparison(self._before, self._after, self._edits)
        self._found: defaultdict[str, list[Finding]] = defaultdict(list)
        self._edited: dict[str, TableName] = {}

    def apply(self, at_line: Callable[[int], None]) -> Applied:
        """Raises ScriptError."""
        Migration(self._job, self._progress).run(at_line)
        at_line(0)
        tables = (edit.key for edit in self._edits.made if isinstance(edit.key, TableName))
        self._edited = {self._job.upstream.dataset(table): table for table in tables}
        concern = self._concern()
        for obstacle in self._progress.obstacles:
            self._note_obstacle(obstacle)
        for relation in self._after.relations() if concern else ():
            self._compare_relation(relation, concern)
        for routine in self._after.all_routines() if concern else ():
            self._compare_routine(routine, concern)
        return Applied(concern, dict(self._found), self._progress.blind_spots)

    def judge(self, statement: RecordedStatement) -> Verdict:
        if lost := self._plainly_lost(statement):
            return Verdict(lost, is_resolved=True)
        findings, is_resolved = self._resolve_again(statement) if statement.can_be_resolved else ([], False)
        if not is_resolved:
            findings += by_stored_lineage(statement, self._edited, self._before, self._after, self._edits)
        return Verdict(findings, is_resolved)

    def _plainly_lost(self, statement: RecordedStatement) -> list[Finding]:
        """A short cut, for a migration that takes away a name which thousands of statements use.

        It is only taken where the text has that name, and nothing else that the statement can see has it afterwards.
        """
        if not (statement.is_plain_read and statement.can_be_resolved) or self._before.dialect == "trino":
            return []
        tables = {TableName(*split_dotted(dataset)[1:]): columns for dataset, columns in statement.named.items()}
        old = {table: self._before.relation(table) for table in tables}
        if not all(relation and relation.columns.keys() >= set(tables[table]) for table, relation in old.items()):
            return []
        words, new = words_of(statement.masked), list(map(self._after.relation, tables))
        problems = [f"there is no relation {each.name}" for each in tables if self._is_gone(each, statement, words)]
        if all(new):
            kept = {column for relation in new if relation for column in relation.columns}
            lost = (column for columns in tables.values() for column in columns if column not in kept)
            problems = [f"no relation has a column {column}" for column in lost if column in words]
        return [self._comparison.finding(each, tables, breaks=True) for each in problems]

    def _is_gone(self, table: TableName, statement: RecordedStatement, words: set[str]) -> bool:
        others = (table._replace(schema=schema) for schema in (table.schema, *statement.search_path))
        return table.name in words and not any(map(self._after.relation, others))

    def _resolve_again(self, statement: RecordedStatement) -> tuple[list[Finding], bool]:
        dialect = self._before.dialect
        try:
            text = SqlText(text_of(statement, dialect), dialect, is_reused=True)
        except Opaque:
            return [], False
        old = resolve(text, self._before, statement.database, statement.search_path)
        if old.seen.failure:
            return [], False
        # A table that it does not find may be a temporary one, or one that its job makes and drops.
        is_whole = all(fault.kind != "relation" for fault in old.seen.faults)
        if is_whole and self._fails_already(statement, old.seen.faults):
            return [], True
        new = resolve(text, self._after, statement.database, statement.search_path)
        return self._comparison.findings(old, new), is_whole

    def _fails_already(self, statement: RecordedStatement, faults: Iterable[Fault]) -> bool:
        """Whether it names a column that an earlier migration took away. Then nobody can be running it any more."""
        unknown = {word for fault in faults if fault.kind == "column" for word in fault.problem.lower().split()[-1:]}
        names = (column for columns in statement.named.values() for column in columns)
        return any(word.rpartition(".")[2] == column.lower() for column in names for word in unknown)

    def _concern(self) -> Concern:
        """What the migration edits, and then every definition whose words name something that is concerned."""
        concern = Concern(set(map(word_for, self._edits.lost_types)), lost=list(self._lost_names()))
        for edit in self._edits.made:
            if edit.column is None:
                concern.names.add(word_for(edit.key.name))
            else:
                concern.columns.setdefault(word_for(edit.key.name), set()).add(word_for(edit.column))
        pending = list(self._definition_words()) if concern else []
        while reached := {name for name, words in pending if concern.touches(words)}:
            concern.names |= reached
            pending = [(name, words) for name, words in pending if name not in reached]
        return concern

    def _lost_names(self) -> Iterator[set[str]]:
        for table in self._edited.values():
            old, new = self._before.relation(table), self._after.relation(table)
            if old and new:
                yield from (words_of(table.name, column) for column in old.columns if column not in new.columns)
            elif old:
                yield words_of(table.name)

    def _definition_words(self) -> Iterator[tuple[str, set[str]]]:
        for relation in self._before.relations():
            if texts := _texts_of(relation):
                yield word_for(relation.name.name), words_of(*texts)
        for routine in self._before.all_routines():
            yield word_for(routine.name.name), _words_of_routine(routine)

    def _note_obstacle(self, obstacle: Obstacle) -> None:
        dependant = obstacle.dependant
        if not (obstacle.is_cascaded and self._is_restored(obstacle)):
            breaks = dependant.kind != "foreign key" or not obstacle.is_cascaded
            node = self._node(obstacle.former or dependant.owner)
            self._found[node].append(Finding(breaks, obstacle.problem, obstacle.line))

    def _is_restored(self, obstacle: Obstacle) -> bool:
        owner = obstacle.dependant.owner
        if isinstance(owner, Signature):
            return bool(self._after.routines(owner.name))
        if obstacle.dependant.kind == "foreign key":
            keys = (key for relation in self._after.relations() for key in relation.logic.referenced_by)
            return any((key.table, key.name) == (owner, obstacle.dependant.name) for key in keys)
        return obstacle.dependant.removal(self._after) is not None

    def _node(self, owner: TableName | Signature) -> str:
        dataset = self._job.upstream.dataset
        return f"routine:{owner.graph_name(dataset)}" if isinstance(owner, Signature) else f"dataset:{dataset(owner)}"

    def _compare_relation(self, relation: Relation, concern: Concern) -> None:
        name = relation.name
        former = None if self._edits.is_new(name) else self._before.relation(self._edits.former_table(name))
        node = self._node(former.name if former else name)
        if not concern.touches(words_of(name.name, *_texts_of(relation))):
            return
        if (
            relation.sql and former and relation.sql == former.sql
        ):  # One that is replaced was resolved by its statement.
            old, new = (SqlText(view_query_sql(each.name), self._before.dialect) for each in (former, relation))
            self._compare(node, "", old, new, name)
        for trigger in relation.logic.triggers if not relation.logic.is_partition else ():
            earlier = (
                next((each for each in former.logic.triggers if each.name == trigger.name), None) if former else None
            )
            if trigger.firing != "disabled":
                subject = LoneTrigger(former, earlier) if former and earlier else None
                self._compare(node, f"in the trigger {trigger.name}, ", subject, LoneTrigger(relation, trigger), name)

    def _compare_routine(self, routine: Routine, concern: Concern) -> None:
        is_callable = routine.kind in ("function", "procedure") and not routine.result.endswith("trigger")
        if not is_callable or routine.extension:
            return
        former, words = counterpart(routine, self._before.routines(routine.name)), _words_of_routine(routine)
        if routine is not former or routine.body is None or "execute" in words or concern.touches(words):
            self._compare(self._node((former or routine).signature), "", former, routine, routine.name)

    def _compare(self, node: str, prefix: str, former: Subject | None, subject: Subject, home: TableName) -> None:
        """Nobody has to have run it, so its names are looked up as a new session would, and then in its own schema."""
        path = tuple(dict.fromkeys((*self._job.catalog.search_path, home.schema)))
        old = None if former is None else resolve(former, self._before, home.database, path)
        new = resolve(subject, self._after, home.database, path)
        if old is None:  # A table that it does not find may be a temporary one of its callers.
            lost = (key.name for key in new.consulted if self._before.entry(key) and not self._after.entry(key))
            if not any(lost) and any(fault.kind in ("relation", "routine") for fault in new.seen.faults):
                return
        is_rewritten = isinstance(subject, Routine) and subject is not former
        found = (
            self._comparison.breaks(old, new) if old is None or is_rewritten else self._comparison.findings(old, new)
        )
        if found:
            self._found[node] += [each._replace(reason=prefix + each.reason) for each in found]
        for code, detail in old.seen.unseen if old else ():
            if code in _HIDE_NAMES:
                self._progress.blind_spots.append(BlindSpot(code, detail, node=node))


def _texts_of(relation: Relation) -> list[str]:
    """All that a statement on a relation may set off. A table's logic uses the table's own columns."""
    logic = relation.logic
    texts = [
        *(text.sql for dependant, text in table_texts(relation) if dependant.kind != "default" or "(" in text.sql),
        *(trigger.function.name for trigger in logic.triggers),
        *(key.table.name for key in logic.referenced_by if {key.on_delete, key.on_update} - {"no_action", "restrict"}),
        *(child.name for child in logic.children),
    ]
    uses_own_row = logic.triggers or logic.rules or logic.policies or logic.generated
    bound = [binding.name.name for binding in relation.bindings.values()]
    return [*texts, *bound, *filter(None, [relation.sql]), *([relation.name.name] if uses_own_row else [])]


def _words_of_routine(routine: Routine) -> set[str]:
    parts = [each.name.name for each in (routine.transition, routine.final) if each]
    return words_of(routine.body or "", routine.result, *(each.type for each in routine.arguments), *parts)
