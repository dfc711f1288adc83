"""What is kept so that a repeated statement costs almost nothing.

There are three caches and one rule: a value is used again only if every name that was looked up to make it still
stands for the same entry. Names that were not found count too, since creating one changes the answer. So no cache is
told about DDL. They differ only in how they show that the rule holds:

    RepeatCache      whole resolutions    The history has the same revision and the overlay is the same, so no name
                                          can have changed. This costs one comparison, and serves most statements.
    AnalysisCache    analyses             `still_hold` looks each name up again.
    the child's      single entries       The analysis process answers itself from memory, and `still_hold` checks
    answers                               what it used afterwards. See `analysis_process`.
"""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from lineage.capture import Description
from lineage.catalog.entries import Lookup, setting_key
from lineage.catalog.pacing import Budget
from lineage.catalog.settings import AnalysisSettings
from lineage.model.analysis import Analysis
from lineage.model.clock import now
from lineage.model.execution import Shape
from lineage.model.lineage import Gap, Lineage
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.analysis_process import AnalysisFailed, AnalysisProcess, Lookups, still_hold
from lineage.recording.resolution.refusals import Refusals
from lineage.recording.resolution.values import Namespace, Resolution, StatementRun
from lineage.recording.shapes import make_shape, sized_shape
from lineage.sqltext import NormalForm

_ROLE = setting_key("role")
_MAX_REPEATS = 1024
_MAX_REPEAT_LENGTH = 20_000
_ENTRY_BYTES = 1000  # of an analysis's key and lookups
_MAX_VARIANTS = 4  # of one text, such as one for each session with a temporary table of the same name

# The fields of a `StatementRun` apart from its times. A plain tuple, because one is made for every statement.
# The text with its literals comes last, and only where the resolution rests on them.
RepeatKey = tuple[NormalForm, Namespace, Description | None, bool, str]


class Repeat(NamedTuple):
    resolution: Resolution
    until: int  # From this time on, the engine should be asked again or a later reading comes into force.
    revision: int  # of the history


class RepeatCache(dict[RepeatKey, Repeat]):
    """It belongs to one state of an overlay: a session takes a new one whenever its overlay changes."""

    __slots__ = ()

    def keep(self, run: StatementRun, resolution: Resolution, revision: int) -> None:
        key = (run.form, run.namespace, run.description, run.is_remembered)
        self.pop((*key, ""), None)  # It would hide one that is kept under its literals.
        sql = run.sql if resolution.uses_literals else ""
        if len(sql or run.form.neutral) <= _MAX_REPEAT_LENGTH and (sql or not resolution.uses_literals):
            if len(self) >= _MAX_REPEATS:
                self.clear()
            self[(*key, sql)] = Repeat(resolution, resolution.reusable_until, revision)


class Analyzed(NamedTuple):
    analysis: Analysis
    shape: Shape
    lookups: Lookups
    size: int = 0  # about the bytes that it takes in memory

    @property
    def is_cached(self) -> bool:
        """False for the stand-in of an analysis that was refused, or for which the process was away."""
        return self.size > 0


def unanalyzed(form: NormalForm, gap: Gap) -> Analyzed:
    lineage = Lineage.opaque(gap.code, gap.detail, "catalog" if form.session_or_catalog else "other")
    return Analyzed(Analysis(lineage), make_shape(form, lineage), {})


class _Keys(NamedTuple):
    """An analysis that asked for the role is kept under that role, so that many roles do not crowd one key."""

    for_all: Hashable
    for_role: Hashable

    @classmethod
    def of(cls, form: NormalForm, request: AnalysisRequest, lookup: Lookup) -> _Keys:
        key, role = (form.fingerprint, request.key), lookup(_ROLE)
        return cls(key, (key, role and role.setting))


class AnalysisCache:
    """Analyses a text once for each state of the entries that it looks up. All upstreams share it."""

    def __init__(self, settings: AnalysisSettings, state: Mapping[str, bytes], metrics: Counter[str]) -> None:
        self.process = AnalysisProcess(settings, metrics)
        self.refusals = Refusals(settings, state)
        self.misses = 0
        self._metrics = metrics
        self._variants: OrderedDict[Hashable, list[Analyzed]] = OrderedDict()  # the least recently used first
        self._size, self._max_size = 0, settings.cache_mb << 20
        self._literal_budget = Budget(burst=10.0, share=0.2, least=0.001)

    def analyze(self, form: NormalForm, request: AnalysisRequest, lookup: Lookup) -> Analyzed:
        keys = _Keys.of(form, request, lookup)
        return self._find(keys, lookup) or self._analyze(keys, form, request, lookup)

    def analyze_with_literals(self, form: NormalForm, request: AnalysisRequest, lookup: Lookup) -> Analyzed | None:
        """None when such analyses have used up their share of the time.

        Each `CALL load('sales', 17)`, `CALL load('sales', 18)` and so on is a new text, and a busy client could send
        them faster than they can be analysed. Its statements then keep their gap, and the recorder keeps up.
        """
        keys, began = _Keys.of(form, request, lookup), now()
        if (known := self._find(keys, lookup)) or self._literal_budget.opens_at > began:
            return known
        analyzed = self._analyze(keys, form, request, lookup)
        self._literal_budget.spend((now() - began) / 1e6, began)
        return analyzed

    def is_new(self, form: NormalForm, request: AnalysisRequest, role: str) -> bool:
        """Whether `analyze` would surely have to ask the process."""
        key = (form.fingerprint, request.key)
        return key not in self._variants and (key, role) not in self._variants and not self.refusals.reason(form)

    def _find(self, keys: _Keys, lookup: Lookup) -> Analyzed | None:
        for key in keys:
            for known in self._variants.get(key, ()):
                if still_hold(known.lookups, lookup):
                    self._variants.move_to_end(key)
                    self._metrics["shape_cache_hits"] += 1
                    return known
        return None

    def _analyze(self, keys: _Keys, form: NormalForm, request: AnalysisRequest, lookup: Lookup) -> Analyzed:
        if refusal := self.refusals.reason(form):
            return unanalyzed(form, refusal)
        self._metrics["shape_cache_misses"] += 1
        self.misses += 1
        try:
            analysis, lookups = self.process.analyze(request, lookup)
        except AnalysisFailed as failure:
            if failure.lasting:
                self.refusals.remember(form, failure.gap)
            return unanalyzed(form, failure.gap)
        shape, size = sized_shape(form.fingerprint, form.masked, analysis.lineage)
        key = keys.for_role if _ROLE in lookups else keys.for_all
        return self._keep(key, Analyzed(analysis, shape, lookups, size + len(request.sql) + _ENTRY_BYTES))

    def _keep(self, key: Hashable, analyzed: Analyzed) -> Analyzed:
        variants = self._variants.setdefault(key, [])
        variants.insert(0, analyzed)
        self._variants.move_to_end(key)
        self._size += analyzed.size
        if len(variants) > _MAX_VARIANTS:
            self._size -= variants.pop().size
        while self._size > self._max_size:
            _, oldest = self._variants.popitem(last=False)
            self._size -= sum(old.size for old in oldest)
        return analyzed
