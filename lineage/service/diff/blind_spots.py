"""What may make two results differ although no aspect shows it. The likeliest causes come first."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from lineage.model.execution import Json, Viewer
from lineage.model.lineage import Gap
from lineage.model.long_sql import was_cut
from lineage.service.diff import aspects, wording
from lineage.service.diff.side import Run, Side
from lineage.sqltext import Token

# Built-ins of either engine whose result depends on the clock, on chance, or on the state of the session or server.
_VOLATILE_CALLS = frozenset(
    {"age", "clock_timestamp", "now", "statement_timestamp", "timeofday", "transaction_timestamp"}
    | {"array_sample", "array_shuffle", "rand", "random", "random_normal", "shuffle"}
    | {"gen_random_bytes", "gen_random_uuid", "uuid", "uuid_generate_v1", "uuid_generate_v4", "uuidv4", "uuidv7"}
    | {"currval", "lastval", "nextval", "pg_backend_pid", "pg_current_xact_id", "txid_current"}
    | {"current_setting", "inet_client_addr", "pg_database_size", "pg_relation_size", "pg_total_relation_size"}
    | {"any_value", "approx_most_frequent", "approx_percentile", "arbitrary"}
)
_VOLATILE_WORDS = frozenset(
    {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "session_user", "tablesample"}
)
_VOLATILE_STRINGS = frozenset({"'now'", "'today'", "'tomorrow'", "'yesterday'"})
_LONGEST_COMPARED = 2000  # tokens; finding where two texts differ takes quadratic time


def other_wording(a: Side, b: Side) -> Iterator[Json]:
    """For sides whose lineage is the same. A formula in a subquery, or a window's frame, may still differ."""
    ours, theirs = ({wording.spelling(run.masked_code): run for run in side.runs} for side in (a, b))
    if ours.keys() == theirs.keys():
        return
    detail = "The SQL differs in a way that no aspect covers"
    if len(ours) == len(theirs) == 1 and max(map(len, [*ours, *theirs])) <= _LONGEST_COMPARED:
        detail += f": {_changes(*ours, *theirs)}"
    yield _spot("other_wording", f"{aspects.shortened(detail)}.")


def _changes(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str:
    edits = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    return "; ".join(
        f"a has {_quoted(ours[start:end])} where b has {_quoted(theirs[their_start:their_end])}"
        for edit, start, end, their_start, their_end in edits
        if edit != "equal"
    )


def _quoted(words: tuple[str, ...]) -> str:
    return f"`{' '.join(words)}`" if words else "nothing"


def of_sides(a: Side, b: Side, viewer: Viewer) -> Iterator[Json]:
    seen: set[Gap] = set()
    for run in (*a.runs, *b.runs):
        for gap in (*_of_outcome(run), *_of_text(run), *run.lineage.gaps):
            if gap not in seen:
                seen.add(gap)
                yield gap.to_dict() | {"query_id": run.query_id}
    yield from _bound_values(a, b)
    if unknown := aspects.unknown_settings(a, b):
        yield _spot("settings_unknown", f"These are not known for every statement: {', '.join(sorted(unknown))}.")
    for side in (side for side in (a, b) if side.truncated):
        yield _spot("truncated", f"Only some statements of answer {side.name} were compared.")
    if any(run.lineage.sources or run.lineage.gaps for run in (*a.runs, *b.runs)):
        others = "" if viewer.tenants is None else ", and another tenant's,"
        yield _spot("outside_writes", f"A write that did not pass through a gateway{others} makes no version here.")


def _spot(code: str, detail: str) -> Json:
    return Gap(code, detail).to_dict()


def _of_outcome(run: Run) -> Iterator[Gap]:
    execution = run.execution
    if execution.status != "ok":
        yield Gap("not_succeeded", f"The statement's status is {execution.status}, so its result may not be whole.")
    if execution.check == "mismatch":
        yield Gap("mismatch", "The engine described the result differently from the analysis.")
    if execution.transaction != "committed" and execution.unit != execution.number:
        yield Gap("uncommitted", "It may have read writes of its own transaction, which made no version.")
    for parent in (parent for parent in run.parents if parent.concurrent):
        yield Gap("concurrent", f"A write to {parent.dataset} was committed while it ran, and may have been seen.")
    if aspects.role_of(run) is None:
        yield Gap("role_unknown", "The role in effect is not known.")


def _of_text(run: Run) -> Iterator[Gap]:
    if names := sorted({name for code in _all_code(run) for name in _volatile(code)}):
        yield Gap("volatile", f"These may give another result each time: {', '.join(names)}.")
    words = {token.key for token in run.masked_code}
    if words & {"limit", "offset", "fetch"} and "order" not in words:
        yield Gap("unordered", "Without ORDER BY, the engine may keep other rows each time.")
    if _has_masked_literals(run):
        yield Gap("masked_literals", "Its literals were masked or erased, so they cannot be compared.")
    if was_cut(run.execution.sql):
        yield Gap("sql_truncated", "Only the start of its text was kept, so its later literals cannot be compared.")
    if names := [*run.lineage.views, *(each.name for each in run.lineage.followed)]:
        what = "The literals in these are not kept, and they may use volatile functions or settings"
        yield Gap("definitions", aspects.shortened(f"{what}: {', '.join(names)}."))


def _has_masked_literals(run: Run) -> bool:
    execution = run.execution
    if execution.sql == execution.shape.masked and any(token.text == "?" for token in run.code):
        return not (run.context.dialect == "trino" and execution.parameters_hash)
    return any(token.text == "'***'" for token in run.code)


def _all_code(run: Run) -> Iterator[list[Token]]:
    """The expressions of its lineage include those of the views beneath it."""
    outputs = [*run.lineage.column_lineage, *run.lineage.returning]
    expressions = [step.expression for step in run.lineage.transformations]
    texts = {
        *(text for text in expressions if text),
        *(step.expression or "" for output in outputs for step in output.through),
    }
    yield from (run.code, run.masked_code, *map(run.read, texts))


def _volatile(code: list[Token]) -> Iterator[str]:
    yield from (token.key for token in code if token.key in _VOLATILE_WORDS)
    yield from (token.text.lower() for token in code if token.text.lower() in _VOLATILE_STRINGS)
    yield from (f"{name.key}()" for name, after in pairwise(code) if name.key in _VOLATILE_CALLS and after.key == "(")


def _bound_values(a: Side, b: Side) -> Iterator[Json]:
    bound = [run for run in (*a.runs, *b.runs) if run.has_bound_values]
    if not bound or aspects.can_compare_bound_values(a, b):
        return
    if unhashed := next((run for run in bound if not run.execution.parameters_hash), None):
        detail = "Its bound values have no hash. With recorder.hash_parameters = true, later statements get one."
        yield _spot("parameters_not_hashed", detail) | {"query_id": unhashed.query_id}
    else:
        detail = "Bound values can only be compared with other bound values of the same tenant."
        yield _spot("parameters_not_comparable", detail)
