"""Posts to a webhook when a statement returns or copies data that has a tag.

The first statement of its kind is posted at once. Its repeats, by the same login and agents and of the same columns,
are counted, and posted as one when `gather_seconds` have passed. The counts are in the store before the export's cursor
moves past them, so a kill loses none.

People read these posts, so none is repeated to learn whether the webhook works. One that is refused waits, and holds no
other up. It is given up only once the webhook has taken another between two refusals of it.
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
from lineage.export.follower import Loss, Receipt
from lineage.export.refusals import Refused
from lineage.export.settings import AlertSettings
from lineage.model.execution import Json
from lineage.store import Store, alerts
from lineage.store.exports import Settled

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10.0
_NAMED_COLUMNS = 10
_LONGEST_NAME = 200
_TRIES_AFTER_ANOTHER = 32
_MOST_OVERTAKEN = 3  # where the webhook may be refusing at random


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
    overtaken: int = 0  # how often the webhook refused it, took another, and refused it again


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
        self._refused: dict[Subject, Refused] = {}  # in the latest round of posts
        self._is_unsteady = False  # It has taken an alert that it refused before.
        self._has_checked_tag = False

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        gathered = dict(self._load())
        for item, subject in self._matching(items):
            earlier = gathered.get(subject) or Gathered(subject, 0, "", "")
            latest = {"query_id": item.record["query_id"], "timestamp": item.record["timestamp"]}
            gathered[subject] = replace(earlier, count=earlier.count + 1, **latest)
        self._save(gathered)
        yield from (Receipt(item.key) for item in items)

    def send_due(self) -> Iterator[Loss]:
        """A subject that has had no repeat is forgotten, so that its next statement is posted at once."""
        gathered, now = dict(self._load()), self._clock()
        due = [each for each in gathered.values() if not 0 <= now - each.posted < self._alert.gather_seconds]
        due.sort(key=lambda each: each.subject not in self._refused)  # They go first, so that another can follow them.
        refused_before, self._refused = self._refused, {}
        try:
            for each in due:
                if not each.count:
                    del gathered[each.subject]
                elif self._offer(gathered, each.subject, now):
                    self._is_unsteady |= each.subject in refused_before
                    yield from self._try_refused_again(gathered, now)
        finally:
            self._save(gathered)
        for refusal in self._refused.values():
            raise refusal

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

    def _try_refused_again(self, gathered: dict[Subject, Gathered], now: float) -> Iterator[Loss]:
        """The webhook has just taken another alert, so it is working."""
        for subject in list(self._refused):
            if any(self._offer(gathered, subject, now) for _ in range(_TRIES_AFTER_ANOTHER)):
                self._is_unsteady = True
                continue
            each = gathered[subject] = replace(gathered[subject], overtaken=gathered[subject].overtaken + 1)
            if (self._refused[subject].blames_body and not self._is_unsteady) or each.overtaken >= _MOST_OVERTAKEN:
                gathered[subject] = Gathered(subject, 0, "", "", now)
                yield Loss(each.query_id, each.count, str(self._refused.pop(subject)))

    def _offer(self, gathered: dict[Subject, Gathered], subject: Subject, now: float) -> bool:
        """Whether the webhook took it."""
        response = http.exchange(self._client, "POST", self._alert.webhook, body_of(self._alert, gathered[subject]))
        if response.is_success:
            gathered[subject] = Gathered(subject, 0, "", "", now)
            self._refused.pop(subject, None)
            return True
        error = http.failure(http.refusal(self._alert.webhook, response), response.status_code, response.headers)
        if not isinstance(error, Refused):
            raise error
        self._refused[subject] = error
        return False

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
