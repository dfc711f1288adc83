"""A receiver that is away: how long to wait for it, and how to say so without a flood."""

from __future__ import annotations

import logging

from lineage.model.errors import LineageError

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
_LONGEST_RETRY_AFTER = 60.0
_MOST_CAUSES = 5


class ExportError(LineageError):
    """Nothing can be delivered now. The message is the same on every try, and holds no SQL or credential."""

    def __init__(self, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


def cause_of(error: Exception) -> str:
    """Any error but ours may quote a record, so only its type is named."""
    return str(error) if isinstance(error, LineageError) else f"unexpected {type(error).__name__}"


class Outage:
    """Logs each cause once, and then the recovery."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._causes: set[str] = set()
        self._pause = 0.0

    def failed(self, error: Exception) -> float:
        """The seconds to wait before the next try."""
        cause = cause_of(error)
        if cause not in self._causes and len(self._causes) < _MOST_CAUSES:
            self._causes.add(cause)
            trace = None if isinstance(error, LineageError) else error
            log.error("%s is held up, and keeps trying: %s", self._subject, cause, exc_info=trace)
        self._pause = min(max(self._pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
        asked = error.retry_after if isinstance(error, ExportError) else 0.0
        return max(self._pause, min(asked, _LONGEST_RETRY_AFTER))

    def progressed(self) -> None:
        """Something got through. A receiver that fails now and then is retried soon, and not logged again."""
        self._pause = 0.0

    def ended(self) -> None:
        if self._causes:
            log.info("%s has resumed", self._subject)
        self._causes.clear()
        self.progressed()
