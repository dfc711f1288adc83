"""Posts to a webhook when a statement returns or copies data that has a tag.

The first statement of its kind is posted at once. Its repeats, by the same login and agents and of the same columns,
are counted, and posted as one when `gather_seconds` have passed. The counts are in the store before the export's cursor
moves past them, so a kill loses none.
"""

from __future__ import annotations

import logging
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

import httpx
from msgspec import Struct, json
from msgspec.structs import replace

from lineage.export import http
from lineage.export.follower import Receipt
from lineage.export.outage import ExportError
from lineage.export.settings import AlertSettings
from lineage.model.execution import Json
from lineage.store import Store, alerts
from lineage.store.exports import Settled

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10.0
_NAMED_COLUMNS = 10
_LONGEST_NAME = 200


class Subject(NamedTuple):
    """What makes one statement a repeat of another."""

    tenant: str
    user: str
    agent_pipeline: tuple[str, ...]
    columns: tuple[str, ...]
    hows: tuple[str, ...]


class Gathered(Struct, frozen=True):
    """Statements that have one subject, and are still to be posted."""

    subject: Subject
    count: int
    query_id: str  # of the latest
    timestamp: str
    posted: float = 0.0  # when this subject was last posted, or 0 if not lately


class AlertSink:
    batch_size = 1000

    def __init__(
        self,
        alert: AlertSettings,
        journal_id: str,
        open_store: Callable[[], Store],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._alert, self._journal_id, self._clock = alert, journal_id, clock
        self._store = open_store()
        self._client = httpx.Client(headers=http.HEADERS, timeout=_TIMEOUT_SECONDS, verify=ssl.create_default_context())
        self._gathered: dict[Subject, Gathered] | None = None  # None until it is read from the store
        self._has_checked_tag = False

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        gathered = dict(self._load())
        for item, subject in self._matching(items):
            earlier = gathered.get(subject) or Gathered(subject, 0, "", "")
            latest = {"query_id": item.record["query_id"], "timestamp": item.record["timestamp"]}
            gathered[subject] = replace(earlier, count=earlier.count + 1, **latest)
        self._save(gathered)
        yield from (Receipt(item.key) for item in items)
        # If this fails, the delivery stays unconfirmed, and so the status shows the export as held up.
        self.send_due()

    def send_due(self) -> None:
        """A subject that has had no repeat is forgotten, so that its next statement is posted at once."""
        gathered, now = dict(self._load()), self._clock()
        try:
            for each in [each for each in gathered.values() if not 0 <= now - each.posted < self._alert.gather_seconds]:
                if each.count:
                    self._post(each)
                    gathered[each.subject] = replace(each, count=0, posted=now)
                else:
                    del gathered[each.subject]
        finally:
            self._save(gathered)

    def close(self) -> None:
        self._client.close()
        self._store.close()

    def _matching(self, items: Sequence[Settled]) -> Iterator[tuple[Settled, Subject]]:
        self._check_tag()
        watched = [item for item in items if item.execution.context.user not in self._alert.except_logins]
        found = alerts.accesses_to_tag(self._store, self._alert.tag, [item.execution for item in watched])
        for item, accesses in zip(watched, found, strict=True):
            if accesses:
                columns = tuple(sorted({str(access.holding.source) for access in accesses}))
                hows = tuple(sorted({access.how for access in accesses}))
                record = item.record
                yield item, Subject(record["tenant_id"], record["user"], tuple(record["agent_pipeline"]), columns, hows)

    def _check_tag(self) -> None:
        """A misspelt tag would give an alert that is silent for ever."""
        if not self._has_checked_tag and not alerts.is_declared(self._store, self._alert.tag):
            log.warning("the alert %s watches the tag %s, which nothing has yet", self._alert.name, self._alert.tag)
        self._has_checked_tag = True

    def _post(self, gathered: Gathered) -> None:
        """No refusal is final: every body has one form, so it is the webhook that needs mending."""
        response = http.exchange(self._client, "POST", self._alert.webhook, body_of(self._alert, gathered))
        if not response.is_success:
            raise ExportError(http.refusal(self._alert.webhook, response), http.retry_after(response))

    def _load(self) -> dict[Subject, Gathered]:
        if self._gathered is None:
            saved = alerts.load_repeats(self._store, self._alert.name, self._journal_id)
            self._gathered = {each.subject: each for each in json.decode(saved or b"[]", type=list[Gathered])}
        return self._gathered

    def _save(self, gathered: dict[Subject, Gathered]) -> None:
        if gathered != self._gathered:
            alerts.save_repeats(self._store, self._alert.name, self._journal_id, json.encode(list(gathered.values())))
            self._gathered = gathered


def body_of(alert: AlertSettings, gathered: Gathered) -> Json:
    subject = gathered.subject
    return {
        "alert": alert.name,
        "text": _text(alert, gathered),
        "mrkdwn": False,  # or Slack would take the underscores of names for italics
        "query_id": gathered.query_id,
        "user": subject.user,
        "agent_pipeline": subject.agent_pipeline,
        "columns": subject.columns,
        "tag": alert.tag,
        "how": subject.hows,
        "count": gathered.count,
        "timestamp": gathered.timestamp,
        "tenant_id": subject.tenant,
    }


def _text(alert: AlertSettings, gathered: Gathered) -> str:
    """Slack reads `<!channel>` and `<https://...|text>` in a message, unless `&`, `<` and `>` are escaped."""
    subject, count = gathered.subject, gathered.count
    agents = f" (agents: {_short(', '.join(subject.agent_pipeline))})" if subject.agent_pipeline else ""
    verbs = " and ".join("received" if how == "returned" else how for how in subject.hows)
    columns = ", ".join(map(_short, subject.columns[:_NAMED_COLUMNS]))
    rest = f" and {len(subject.columns) - _NAMED_COLUMNS} more" if subject.columns[_NAMED_COLUMNS:] else ""
    which = "Statement" if count == 1 else f"{count:,} statements, the latest"
    text = f"{alert.name}: {_short(subject.user)}{agents} {verbs} data tagged {alert.tag}: {columns}{rest}."
    return escape(f"{text} {which} {gathered.query_id} at {gathered.timestamp}.", quote=False)


def _short(name: str) -> str:
    """On one line, so that a label cannot pass for a message of its own."""
    line = "".join(each if each.isprintable() else " " for each in name[:_LONGEST_NAME])
    return f"{line}…" if len(name) > _LONGEST_NAME else line
