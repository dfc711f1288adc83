"""Analyse a shape once for each state of the definitions that it looks up, and within limits."""

from __future__ import annotations

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from lineage.catalog.settings import AnalysisSettings
from lineage.model.analysis import Analysis
from lineage.model.execution import DatasetChange, Shape
from lineage.model.lineage import Lineage
from lineage.recording.analyser import Analyser, AnalysisFailed, Lookup, Lookups, Request, still_hold
from lineage.sqltext import NormalForm

FAILED = "catalog/failed/"

_MAX_VARIANTS = 4  # of one text, such as one for each session with a temporary table of the same name
_MAX_FAILURES = 1000


class Analysed(NamedTuple):
    analysis: Analysis
    shape: Shape
    lookups: Lookups  # misses included: creating a table that was not found changes the answer
    size: int = 0


def make_shape(form: NormalForm, lineage: Lineage, changes: Sequence[DatasetChange] = ()) -> Shape:
    return _shape_and_size(form, lineage, tuple(changes))[0]


def _shape_and_size(form: NormalForm, lineage: Lineage, changes: tuple[DatasetChange, ...]) -> tuple[Shape, int]:
    content = (form.fingerprint, form.masked, lineage, changes)
    try:
        data = msgspec.json.encode(content)
    except UnicodeEncodeError:  # a lone surrogate
        data = ascii(content).encode()
    key = hashlib.blake2b(data, digest_size=16).hexdigest()
    return Shape(key, form.fingerprint, form.masked, lineage.kind, lineage, changes), len(data)


def unanalysed(form: NormalForm, code: str, detail: str) -> Analysed:
    lineage = Lineage.opaque(code, detail, "catalog" if form.session_or_catalog else "other")
    return Analysed(Analysis(lineage), make_shape(form, lineage), {})


class Shapes:
    def __init__(self, settings: AnalysisSettings, state: Mapping[str, bytes], metrics: Counter[str]) -> None:
        self.analyser = Analyser(settings, metrics)
        self.unsaved: dict[str, bytes | None] = {}
        self._settings = settings
        self._metrics = metrics
        self._cache: OrderedDict[tuple[object, ...], list[Analysed]] = OrderedDict()
        self._size = 0
        # A shape that ended the child would do so again each time that a client retries it, or the journal is replayed.
        self._failures = {key: value for key, value in state.items() if key.startswith(FAILED)}

    def analyse(self, form: NormalForm, request: Request, lookup: Lookup) -> Analysed:
        key = (form.fingerprint, request.sql, request.upstream.name, *request[2:])
        for known in self._cache.get(key, ()):
            if still_hold(known.lookups, lookup):
                self._cache.move_to_end(key)
                self._metrics["shape_cache_hits"] += 1
                return known
        if refusal := self._refusal(form):
            return unanalysed(form, *refusal)
        self._metrics["shape_cache_misses"] += 1
        try:
            analysis, lookups = self.analyser.analyse(request, lookup)
        except AnalysisFailed as failure:
            if failure.lasting:
                self._remember(form, failure)
            return unanalysed(form, failure.code, failure.detail)
        shape, size = _shape_and_size(form, analysis.lineage, ())
        return self._keep(key, Analysed(analysis, shape, lookups, size + len(request.sql)))

    def _refusal(self, form: NormalForm) -> tuple[str, str] | None:
        if len(form.neutral) > self._settings.max_length:
            return (
                "too_long",
                f"the statement is longer than {self._settings.max_length:,} characters without its values",
            )
        if form.depth > self._settings.max_depth:
            return "too_deep", f"the statement is nested more than {self._settings.max_depth:,} levels deep"
        if failure := self._failures.get(self._failure_key(form)):
            code, _, detail = failure.decode().partition(" ")
            return code, detail
        return None

    def _failure_key(self, form: NormalForm) -> str:
        # With other limits, a shape has another try.
        return f"{FAILED}{form.fingerprint}/{self._settings.cpu_seconds:g}/{self._settings.memory_mb}"

    def _remember(self, form: NormalForm, failure: AnalysisFailed) -> None:
        if len(self._failures) >= _MAX_FAILURES:
            oldest = next(iter(self._failures))
            del self._failures[oldest]
            self.unsaved[oldest] = None
        key = self._failure_key(form)
        self._failures[key] = self.unsaved[key] = f"{failure.code} {failure.detail}".encode()

    def _keep(self, key: tuple[object, ...], analysed: Analysed) -> Analysed:
        variants = self._cache.setdefault(key, [])
        variants.insert(0, analysed)
        self._cache.move_to_end(key)
        self._size += analysed.size
        if len(variants) > _MAX_VARIANTS:
            self._size -= variants.pop().size
        while self._size > self._settings.cache_mb << 20:
            self._size -= sum(old.size for old in self._cache.popitem(last=False)[1])
        return analysed
