"""The aspects in which two sides may differ. Each difference holds only what the other side lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from lineage.model.execution import CHANGE_RESULTS, Json
from lineage.model.lineage import ColumnLineage, InputColumn, Join
from lineage.service.diff import wording
from lineage.service.diff.side import Run, Side

_LONGEST_TEXT = 500
_SET_OPERATIONS = ("union", "intersect", "except")


class Fact(NamedTuple):
    """Something that a statement does. Two facts are the same if their keys are."""

    key: Hashable
    text: str


def of_text(a: Side, b: Side) -> Iterator[Json]:
    for aspect, facts_of in _FACTS.items():
        ours, theirs = ({fact.key: fact.text for run in side.runs for fact in facts_of(run)} for side in (a, b))
        if ours.keys() != theirs.keys():
            yield _difference(aspect, _only(ours, theirs), _only(theirs, ours))


def of_values_and_sessions(a: Side, b: Side) -> Iterator[Json]:
    for compare in (_literals, _parameters, _role, _settings):
        yield from compare(a, b)


def _difference(aspect: str, a: Any, b: Any) -> Json:
    return {"aspect": aspect, "a": a, "b": b}


def _only(ours: dict[Hashable, str], theirs: dict[Hashable, str]) -> list[str]:
    return [shortened(text) for key, text in ours.items() if key not in theirs]


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (cut)"


def _outputs(run: Run) -> Iterator[Fact]:
    """An output's name changes no number, so it is shown and not compared. A written column's name does."""
    lineage = run.lineage
    for column in lineage.returning if lineage.target else lineage.column_lineage:
        yield _formula(run, column)
    for write in lineage.writes:
        yield Fact((write.operation, write.dataset), f"{write.operation} {write.dataset}")
        for column in write.column_lineage:
            formula = _formula(run, column)
            yield Fact((write.dataset, column.output, formula.key), formula.text)


def _formula(run: Run, column: ColumnLineage) -> Fact:
    own = [column.expression] if column.expression and column.kind != "direct" else []
    in_views = [step.expression for step in column.through if step.expression]
    formulas = [*dict.fromkeys([*own, *in_views])] or [*filter(None, [column.transformation])]
    inputs = frozenset((each.dataset, each.column) for each in column.inputs)
    key = (column.transformation, *(wording.spelling(run.read(each)) for each in formulas), inputs)
    origin = ", ".join(map(_name, column.inputs))
    text = " from ".join(filter(None, [*formulas, origin]))
    return Fact(key, f"{column.output} = {text}" if text else column.output)


def _name(column: InputColumn) -> str:
    return f"{column.schema}.{column.table}.{column.column}"


def _sources(run: Run) -> Iterator[Fact]:
    for dataset in (*(source.dataset for source in run.lineage.sources), *run.lineage.view_datasets):
        yield Fact(dataset, dataset)
    yield from _clauses(run, *((word, "all") for word in _SET_OPERATIONS), *((word,) for word in _SET_OPERATIONS))


def _filters(run: Run) -> Iterator[Fact]:
    yield from _conditions(run, "filter")
    cuts = list(_clauses(run, ("limit",), ("offset",), ("fetch", "first"), ("fetch", "next"), ("tablesample",)))
    yield from cuts
    if cuts:  # The order then decides which rows are kept.
        yield from _columns(run, "sort_columns", "ORDER BY")
        yield from _clauses(run, ("desc",))


def _joins(run: Run) -> Iterator[Fact]:
    yield from map(_join, run.lineage.joins)
    yield from _conditions(run, "join")


def _join(join: Join) -> Fact:
    """`a RIGHT JOIN b` is `b LEFT JOIN a`, and other joins have no direction."""
    kind, ends = join.type.lower(), [_name(join.left), _name(join.right)]
    if kind == "right":
        kind, ends = "left", ends[::-1]
    ordered = ends if kind == "left" else sorted(ends)
    return Fact((kind, *ordered), f"{kind.upper()} JOIN ON {' = '.join(ordered)}")


def _grouping(run: Run) -> Iterator[Fact]:
    yield from _columns(run, "group_columns", "GROUP BY")
    phrases = ("select", "distinct", "on"), ("select", "distinct"), ("rollup",), ("cube",), ("grouping", "sets")
    yield from _clauses(run, *phrases)


def _conditions(run: Run, step_type: str) -> Iterator[Fact]:
    for step in run.lineage.transformations:
        if step.type == step_type and step.expression:
            for condition in wording.conditions(run.read(step.expression)):
                yield Fact(wording.spelling(condition), wording.text_of(condition))


def _columns(run: Run, role: str, clause: str) -> Iterator[Fact]:
    for source in run.lineage.sources:
        for column in getattr(source, role):
            yield Fact((role, source.dataset, column), f"{clause} {source.table}.{column}")


def _clauses(run: Run, *phrases: tuple[str, ...]) -> Iterator[Fact]:
    """The phrases that stand in the text. Column lineage has no place for them. Give a longer one before its start."""
    words = [token.key for token in run.masked_code]
    starts = {phrase[0] for phrase in phrases}
    for index in (index for index, word in enumerate(words) if word in starts):
        if phrase := next((each for each in phrases if tuple(words[index : index + len(each)]) == each), None):
            yield Fact(phrase, " ".join(phrase).upper())


_FACTS: dict[str, Callable[[Run], Iterator[Fact]]] = {
    "outputs": _outputs,
    "sources": _sources,
    "filters": _filters,
    "joins": _joins,
    "grouping": _grouping,
}


def _literals(a: Side, b: Side) -> Iterator[Json]:
    """Only those that have the same place on both sides. A filter that one side lacks is a difference of filters."""
    ours, theirs = _literals_by_lead(a), _literals_by_lead(b)
    if leads := [lead for lead in ours if lead in theirs and ours[lead] != theirs[lead]]:
        shown = (
            [shortened(f"{lead} {values}".lstrip()) for lead in leads for values in sorted(found[lead])]
            for found in (ours, theirs)
        )
        yield _difference("literals", *shown)


def _literals_by_lead(side: Side) -> dict[str, set[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for run in side.runs:
        for lead, values in wording.literals(run.code).items():
            found[lead].add(", ".join(values))
    return found


def _parameters(a: Side, b: Side) -> Iterator[Json]:
    ours, theirs = ({run.execution.parameters_hash or "" for run in side.runs} - {""} for side in (a, b))
    if ours != theirs and can_compare_bound_values(a, b):
        yield _difference("parameters", sorted(ours - theirs), sorted(theirs - ours))


def can_compare_bound_values(a: Side, b: Side) -> bool:
    """Both sides have some, all of them are hashed, and under the key of one tenant."""
    ours, theirs = ([run for run in side.runs if run.has_bound_values] for side in (a, b))
    tenants = {run.context.tenant for run in (*ours, *theirs)}
    return bool(ours and theirs) and len(tenants) == 1 and all(run.execution.parameters_hash for run in ours + theirs)


def _role(a: Side, b: Side) -> Iterator[Json]:
    ours, theirs = ({role_of(run) for run in side.runs} for side in (a, b))
    if ours != theirs and None not in ours | theirs:
        yield _difference("role", *(", ".join(sorted(filter(None, roles))) for roles in (ours, theirs)))


def role_of(run: Run) -> str | None:
    """Trino's row filters and masks go by the user as well as by the role."""
    context = run.context
    if context.dialect == "postgres":
        return context.role
    return f"{context.user} as {context.role}" if context.role else context.user


def _settings(a: Side, b: Side) -> Iterator[Json]:
    names = sorted({name for run in (*a.runs, *b.runs) for name in run.context.settings} - unknown_settings(a, b))
    ours, theirs = ({name: _setting(side, name) for name in names} for side in (a, b))
    if names := [name for name in names if (ours[name] or "").casefold() != (theirs[name] or "").casefold()]:
        yield _difference("settings", *({name: values[name] for name in names} for values in (ours, theirs)))


def _setting(side: Side, name: str) -> str | None:
    """None if the client left it to the engine."""
    return " | ".join(sorted({run.context.settings.get(name, "") for run in side.runs})) or None


def unknown_settings(a: Side, b: Side) -> set[str]:
    """PostgreSQL always has a value for some, and a record of store format 1 has none at all."""
    contexts = [run.context for run in (*a.runs, *b.runs)]
    always = {*CHANGE_RESULTS, "search_path"}
    if not all(context.settings for context in contexts):
        return always.union(*(context.settings for context in contexts))
    return {name for each in contexts if each.dialect == "postgres" for name in always - each.settings.keys()}
