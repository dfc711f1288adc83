"""How long records last at the present rate. A size limit can make that hours, while `retention.days` says a month."""

from __future__ import annotations

import logging

from lineage.database import Database, Transaction
from lineage.store import meta, settlements
from lineage.store.gateways import SECOND
from lineage.store.settings import RetentionSettings

log = logging.getLogger(__name__)

_MINUTE, _HOUR = 60 * SECOND, 3600 * SECOND
_WINDOW = 10 * _MINUTE  # over which the rate is taken
_FAR_BELOW = 0.25  # of `days`
_RECENT = "SELECT CAST(sum(size) AS BIGINT), min(at) FROM settlements WHERE at > ? GROUP BY tenant + 0"
# A store holds more than its records: versions, the graph, and pages that are partly empty. That share is measured once
# the records outweigh what even a new store holds.
_USUAL_OVERHEAD, _ENOUGH_TO_MEASURE = 1.3, 10 * 2**20


def hours(tx: Transaction, settings: RetentionSettings, now: int) -> float | None:
    """For the tenant whose records go soonest. None if nothing would ever remove them."""
    limits = [settings.days * 24] if settings.days else []
    rates = [size * _HOUR / max(now - first, _MINUTE) for size, first in tx.rows(_RECENT, now - _WINDOW) if size]
    if rates and settings.tenant_bytes:
        limits.append(settings.tenant_bytes / max(rates))
    if rates and settings.max_bytes:
        records = sum(settlements.tenant_sizes(tx).values())
        can_measure = records >= min(_ENOUGH_TO_MEASURE, settings.max_bytes / 10)
        overhead = tx.size() / records if can_measure else _USUAL_OVERHEAD
        limits.append(settings.max_bytes / max(overhead, 1) / sum(rates))
    return round(min(limits), 3) if limits else None


class ShortHoldWarning:
    """Logs, at most once a day, that records last far less long than `days`.

    It first looks when a whole window has passed or a size limit has removed something, so one burst sets nothing off.
    """

    def __init__(self, database: Database, settings: RetentionSettings) -> None:
        self._database, self._settings = database, settings
        self._due = 0
        self._passed: int | None = None  # as of the first call; None once a removal has been seen

    def check(self, now: int) -> None:
        if not self._settings.days or (now < self._due and self._passed is None):
            return
        with self._database.read() as tx:
            passed = meta.get(tx, "passed")
            if not self._due:
                self._due, self._passed = now + _WINDOW, passed
            if now < self._due and passed == self._passed:
                return
            held = hours(tx, self._settings, now) or 0
        self._due, self._passed = now + _WINDOW, None
        if held < self._settings.days * 24 * _FAR_BELOW and held < round(self._settings.days * 24, 3):
            self._due = now + 24 * _HOUR
            log.warning(
                "at the present rate the store holds records for %g hours, although retention.days is %g:"
                " raise retention.max_megabytes%s to keep them longer",
                *(held, self._settings.days, " or tenant_megabytes" if self._settings.tenant_bytes else ""),
            )
