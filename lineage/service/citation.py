"""A few plain sentences about an answer, for the person who asked. They quote no SQL, and no label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lineage.model.answer import AnswerSource, AnswerSummary, gave_result
from lineage.model.execution import Execution, timestamp
from lineage.model.names import split_dotted

_MOST_TABLES = 5
_MOST_COLUMNS = 6


def citation(summary: AnswerSummary, sources: Sequence[AnswerSource], runs: Sequence[Execution]) -> str:
    succeeded = [run for run in runs if gave_result(run)]
    sentences = [_basis(sources, succeeded), *_freshness(sources)]
    if summary.failures:
        sentences.append(f"{_counted(summary.failures, 'attempt', 'attempts')} failed.")
    if unfinished := sum(run.status in ("running", "unknown") for run in runs):
        sentences.append(f"The outcome of {_counted(unfinished, 'query', 'queries')} is not known.")
    if summary.maybe_unrecorded:
        sentences.append("Some queries went unrecorded around that time.")
    if summary.coverage != "complete":
        sentences.append("Not every source could be traced, so there may be others.")
    return " ".join(sentences)


def _basis(sources: Sequence[AnswerSource], succeeded: Sequence[Execution]) -> str:
    if not succeeded:
        return "No query behind this answer is known to have succeeded."
    basis = [run for run in succeeded if run.shape.lineage.sources] or succeeded  # A pool's `SELECT 1` read nothing.
    queries = _counted(len(basis), "query", "queries")
    when = _time(timestamp(basis[-1].started))
    if not sources:
        return f"Based on {queries} on {when}, in which no table was seen to be read."
    names = _names(sources)
    tables = [names[source.dataset] + _columns(source) for source in sources]
    return f"Based on {_listed(tables, _MOST_TABLES, 'table')}, read by {queries} on {when}."


def _freshness(sources: Sequence[AnswerSource]) -> Iterator[str]:
    names = _names(sources)

    def tables(chosen: Sequence[AnswerSource]) -> str:
        return _listed([names[source.dataset] for source in chosen], _MOST_TABLES, "table")

    if dated := {source.dataset: source.freshness.last_write for source in sources if source.freshness.last_write}:
        oldest = min(dated, key=dated.__getitem__)
        which = f"The oldest data, in {names[oldest]}," if len(dated) > 1 else f"The data in {names[oldest]}"
        yield f"{which} was last updated on {_time(dated[oldest])}."
    if stale := [each for each in sources if each.freshness.state == "stale" or each.freshness.outdated]:
        yield f"The data in {tables(stale)} may be out of date."
    if unknown := [each for each in sources if each.freshness.state == "unknown"]:
        yield f"It is not known when the data in {tables(unknown)} was last updated."
    if changed := [each for each in sources if each.freshness.written_since]:
        yield f"The data in {tables(changed)} has changed since."


def _names(sources: Sequence[AnswerSource]) -> dict[str, str]:
    """`schema.table`, unless that would give two datasets one name."""
    short = {source.dataset: ".".join(split_dotted(source.dataset)[-2:]) for source in sources}
    return short if len(set(short.values())) == len(short) else {dataset: dataset for dataset in short}


def _columns(source: AnswerSource) -> str:
    return f" ({_listed(source.columns, _MOST_COLUMNS, 'column')})" if source.columns else ""


def _listed(items: Sequence[str], most: int, noun: str) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more {noun}s"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


def _time(iso: str) -> str:
    return f"{iso[:10]} at {iso[11:16]} UTC"
