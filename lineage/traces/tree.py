"""A trace's spans put together, and the labels of a statement that was sent in one of them.

    POST /chat                    the root
      invoke_agent router         "What is revenue by region?"    <- the outermost question is the user's
        execute_tool ask_analyst
          invoke_agent analyst    "Sum sales.amount by region"    <- this one is the router's own words
            execute_tool run_sql  the statement's `traceparent`: its agents are router and analyst

A span is exported when it ends, so children come before their parents and any span may be missing. The labels depend
only on which spans are here, not on the order in which they came, and are worked out again when more arrive.
The analyst's span above comes before the router's, and looks just like it. So a span's question, session and user count
only once all the spans around it are here.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, islice
from typing import Literal, NamedTuple

from lineage.model.trace import TraceSpan
from lineage_client.labels import limit

# The store's writers wait for this work, so a trace of any form must cost little more than one pass over its spans.
_DEEPEST = 100
_MOST_HANDOVERS = 100

_Field = Literal["question", "had_question", "session_id", "user_id"]
_LABELS: dict[str, _Field] = {"user_question": "question", "session_id": "session_id", "user_id": "user_id"}


class _Found(NamedTuple):
    """What the spans inside one say of a field."""

    earliest: TraceSpan
    unanimous: bool


class _Overlap(NamedTuple):
    """Of the children that had started by `start`: the one that ends last, and when all the others have ended."""

    start: int
    longest: TraceSpan
    others_end: int


class TraceTree:
    def __init__(self, spans: Iterable[TraceSpan]) -> None:
        self._spans = {span.id: span for span in spans}
        self._children: defaultdict[str, list[TraceSpan]] = defaultdict(list)  # by parent, the earliest first
        for span in sorted(self._spans.values(), key=_order):
            self._children[span.parent].append(span)
        self._overlaps: dict[str, list[_Overlap]] = {}
        self._handovers: dict[str, list[TraceSpan]] = {}
        self._found: dict[tuple[_Field, bool], dict[str, _Found]] = {}
        self._labels_cache: dict[str, dict[str, str]] = {}

    @property
    def says_anything(self) -> bool:
        """Most of the traces that a Collector passes on have nothing to do with agents."""
        return any(span.agent or _names_a_request(span) for span in self._spans.values())

    @property
    def waits_for_parents(self) -> bool:
        """Some span's question, session or user does not count yet, because a span around it has not come."""
        return any(_names_a_request(span) and span.id not in self._rooted for span in self._parents_first)

    def stop_waiting(self) -> None:
        """Take it that the missing parents will never come."""
        for span in self._spans.values():
            span.is_entry = span.is_entry or span.parent not in self._spans

    def drop_other_prompts(self) -> None:
        """Forget each text that, whatever spans are still to come, cannot be the user's question."""
        for siblings in self._children.values():
            # A model's later calls carry what the agent added: tool results, or "that failed, try again".
            for span in [span for span in siblings if span.role == "model" and span.had_question][1:]:
                span.question = ""
        deciding: dict[str, TraceSpan | None] = {}
        for span in self._parents_first:
            first = deciding[span.id] = deciding.get(span.parent) or self._first_to_ask(span)
            if span is not first:
                span.question = ""

    def labels(self, span_id: str, sent_at: int) -> dict[str, str]:
        """Never change the result, which is shared."""
        if span_id not in self._spans and span_id not in self._children:
            span_id = self._root() or span_id  # A Collector may have dropped it. It was inside the root all the same.
        span_id = self._innermost(span_id, sent_at)
        if span_id not in self._labels_cache:
            path = self._path(span_id)
            found = {"agent_pipeline": self._agents(path)}
            for label, field in _LABELS.items():
                if (source := self._source(path, field)) and source.id in self._rooted:
                    found[label] = getattr(source, field)
            self._labels_cache[span_id] = {label: value for label, value in found.items() if value}
        return self._labels_cache[span_id]

    @cached_property
    def _parents_first(self) -> list[TraceSpan]:
        """Spans whose bad ids make a circle are left out."""
        spans = [span for span in self._spans.values() if span.parent not in self._spans]
        for span in spans:  # It grows as it is read.
            spans += self._children.get(span.id, ())
        return spans

    @cached_property
    def _rooted(self) -> set[str]:
        """The ids of the spans whose line is unbroken up to the root, or up to where the trace enters the service."""
        rooted: set[str] = set()
        for span in self._parents_first:
            if not span.parent or span.parent in rooted or (span.is_entry and span.parent not in self._spans):
                rooted.add(span.id)
        return rooted

    def _root(self) -> str | None:
        roots = self._children.get("", ())
        return roots[0].id if len(roots) == 1 else None

    def _innermost(self, span_id: str, at: int) -> str:
        """Go down through the children that were running at the time, as long as only one was.

        An instrumentation that works by callbacks, as OpenInference's for LangChain does, never makes its spans the
        current one. A statement then names the application's span around the whole agent.
        """
        for _ in range(_DEEPEST):
            overlaps = self._overlaps_in(span_id)
            started = bisect_right(overlaps, at, key=lambda overlap: overlap.start)
            if not started or not overlaps[started - 1].others_end < at <= overlaps[started - 1].longest.end:
                break
            span_id = overlaps[started - 1].longest.id
        return span_id

    def _overlaps_in(self, span_id: str) -> list[_Overlap]:
        if span_id not in self._overlaps:
            overlaps = self._overlaps[span_id] = []
            for child in self._children.get(span_id, ()):
                if not overlaps:
                    overlaps.append(_Overlap(child.start, child, 0))
                    continue
                shorter, longer = sorted((overlaps[-1].longest, child), key=lambda span: span.end)
                overlaps.append(_Overlap(child.start, longer, max(overlaps[-1].others_end, shorter.end)))
        return self._overlaps[span_id]

    def _path(self, span_id: str) -> list[str]:
        """The ids from the outermost ancestor down to the span. Where the line breaks off, the root goes on top."""
        path: dict[str, None] = {}
        while span_id and span_id not in path:
            path[span_id] = None
            span = self._spans.get(span_id)
            span_id = span.parent if span and len(path) < _DEEPEST else self._root() or ""
        return [*reversed(path)]

    def _agents(self, path: list[str]) -> str:
        found: list[str] = []
        spans = self._arrived(path)
        for span, inner in zip(spans, [*spans[1:], None], strict=False):
            found += [span.agent] if span.agent or span.role != "agent" else self._agents_of_steps(span, inner)
        names = [name for name, _ in groupby(filter(None, found))]
        while len(",".join(names)) > limit("agent_pipeline"):  # Who was asked and who sent the SQL matter most.
            names = [*names[: len(names) // 3], *names[-(len(names) // 3) :]]
        return ",".join(names)

    def _agents_of_steps(self, run: TraceSpan, last: TraceSpan | None) -> list[str]:
        """A run without a name of its own may hand over from one agent to the next, and its steps name each."""
        if run.id not in self._handovers:
            steps = (step for step in self._children.get(run.id, ()) if step.agent and not _is_run(step))
            turns = groupby(steps, key=lambda step: step.agent)
            self._handovers[run.id] = [next(turn) for _, turn in islice(turns, _MOST_HANDOVERS)]
        return [step.agent for step in self._handovers[run.id] if last is None or step.start <= last.start]

    def _source(self, path: list[str], field: _Field) -> TraceSpan | None:
        """The outermost span that knows decides. An agent or a chain that does not know asks the spans inside it."""
        spans = self._arrived(path)
        for span in spans:
            if getattr(span, field):
                return span
            if field == "question" and (first := self._first_to_ask(span)) and first.question:
                return first
            if field != "question" and _is_run(span) and (found := self._inside(span.id, field)):
                return found.earliest
        return self._source_nearby(path, field, in_a_run=any(map(_is_run, spans)))

    def _source_nearby(self, path: list[str], field: _Field, *, in_a_run: bool) -> TraceSpan | None:
        """An application may call a model or an agent, and then run the SQL itself, beside that span."""
        for span_id in reversed(path):
            found = self._inside(span_id, field, into_runs=False)
            if found and field == "question":
                return found.earliest
            # Each run may be for another question. Until the span around them has ended, more runs may come.
            if not (found or in_a_run) and span_id in self._spans:
                found = self._inside(span_id, field)
            if found:
                return found.earliest if found.unanimous else None
        return None

    def _arrived(self, path: list[str]) -> list[TraceSpan]:
        return [self._spans[span_id] for span_id in path if span_id in self._spans]

    def _first_to_ask(self, span: TraceSpan) -> TraceSpan | None:
        """The span whose question holds for everything inside this one, if there is one.

        A chain takes it only from its own model calls. The runs inside it may each be for another question.
        """
        if span.had_question or span.role not in ("agent", "chain"):
            return span if span.had_question else None
        found = self._inside(span.id, "had_question", into_runs=span.role == "agent")
        return found.earliest if found else None

    def _inside(self, span_id: str, field: _Field, *, into_runs: bool = True) -> _Found | None:
        """Of the outermost spans inside one that have the field. It is worked out for all spans at once."""
        if (field, into_runs) not in self._found:
            by_parent = self._found[field, into_runs] = {}
            for span in reversed(self._parents_first):
                found = _Found(span, True) if getattr(span, field) else by_parent.get(span.id)
                if found and (into_runs or not _is_run(span)):
                    by_parent[span.parent] = _merged(found, by_parent.get(span.parent, found), field)
        return self._found[field, into_runs].get(span_id)


def _merged(one: _Found, other: _Found, field: _Field) -> _Found:
    agree = getattr(one.earliest, field) == getattr(other.earliest, field)
    return _Found(min(one.earliest, other.earliest, key=_order), agree and one.unanimous and other.unanimous)


def _names_a_request(span: TraceSpan) -> bool:
    return bool(span.question or span.session_id or span.user_id)


def _is_run(span: TraceSpan) -> bool:
    """It stands for all the work on one request."""
    return span.role == "agent" or (span.role == "chain" and span.had_question)


def _order(span: TraceSpan) -> tuple[int, str]:
    return span.start, span.id
