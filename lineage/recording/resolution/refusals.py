"""The statements that are not given to the analysis at all."""

from __future__ import annotations

from collections.abc import Mapping

from lineage.catalog.settings import AnalysisSettings
from lineage.model.lineage import Gap
from lineage.sqltext import NormalForm

_PREFIX = "catalog/failed/"
_MAX_FAILURES = 1000


class Refusals:
    """Refuses what is past a limit, and what has ended the analysis process before.

    The latter would do so again each time that a client retries it or the journal is read again, so it is saved.
    """

    def __init__(self, settings: AnalysisSettings, state: Mapping[str, bytes]) -> None:
        self.unsaved: dict[str, bytes | None] = {}  # changes to the saved state
        self._settings = settings
        self._failures = {key: value for key, value in state.items() if key.startswith(_PREFIX)}

    def reason(self, form: NormalForm) -> Gap | None:
        max_length, max_depth = self._settings.max_length, self._settings.max_depth
        if len(form.neutral) > max_length:
            return Gap("too_long", f"the statement is longer than {max_length:,} characters without its values")
        if form.depth > max_depth:
            return Gap("too_deep", f"the statement is nested more than {max_depth:,} levels deep")
        if failure := self._failures.get(self._key(form)):
            return Gap(*failure.decode().split(" ", 1))
        return None

    def remember(self, form: NormalForm, gap: Gap) -> None:
        if len(self._failures) >= _MAX_FAILURES:
            oldest = next(iter(self._failures))
            del self._failures[oldest]
            self.unsaved[oldest] = None
        key = self._key(form)
        self._failures[key] = self.unsaved[key] = f"{gap.code} {gap.detail}".encode()

    def _key(self, form: NormalForm) -> str:
        """The limits are part of the key, so that a statement gets another try when they are changed."""
        return f"{_PREFIX}{form.fingerprint}/{self._settings.cpu_seconds:g}/{self._settings.memory_mb}"
