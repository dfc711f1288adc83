"""Follows each query from its POST to its last page, and journals its start and its outcome. No socket or clock.

The engine runs nothing before the first poll, and a client cannot poll before it has the answer to its POST. So a
statement is journalled when that answer passes: by then it has an id, and a refused login has dropped out.
"""

from __future__ import annotations

import hashlib
import logging
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from gateway.attribution import Tenants
from gateway.trino.headers import Headers, first, trino
from gateway.trino.pages import Address, Page, address_in, read_page
from gateway.trino.shared_queries import SharedQueries
from gateway.trino.submission import Submission
from lineage.capture import TRINO_DONE, TRINO_SENT, TrinoDone, TrinoSent
from lineage.journal import Journal
from lineage.model.execution import StatementStatus

logger = logging.getLogger(__name__)

_NO_LOGIN = "tenant_id: the login is not known, so the tenant is the default; send X-Trino-User"
MAX_QUERIES = 100_000
_IN_MEMORY = nullcontext()


@dataclass(slots=True)
class _Query:
    id: str
    number: int
    started: float
    seen: float
    next: Address | None = None
    polled: bool = False
    counted: int = -1  # the token of the last page whose rows were counted
    rows: int | None = 0  # None once a page has passed uncounted
    update_count: int | None = None
    updates: bool = False
    columns: tuple[str, ...] | None = None
    finished: bool = False  # the engine is done and has committed, though pages may remain
    started_transaction: str | None = None

    def read(self, page: Page, headers: Headers) -> None:
        """Take the facts that pages repeat."""
        self.finished |= page.stats.state == "FINISHED"
        self.updates |= page.update_type is not None
        if page.update_count is not None:
            self.update_count = page.update_count
        if page.columns and self.columns is None:
            self.columns = tuple(column.name for column in page.columns)
        if started := first(headers, *trino(b"started-transaction-id")):
            self.started_transaction = _transaction_key(started.decode("latin-1"))

    def count(self, address: Address, rows: int | None) -> None:
        """A client that lost a page asks for it again. Tokens rise by one, so a leap is a page that was not seen."""
        if address.executing and address.token > self.counted:
            in_turn = address.token == self.counted + 1
            self.rows = self.rows + rows if in_turn and self.rows is not None and rows is not None else None
            self.counted = address.token

    def outcome(self, status: StatementStatus, error_code: str | None, timed: bool) -> TrinoDone:
        rows = self.update_count if self.updates else self.rows
        return TrinoDone(
            status,
            rows=rows if status == "ok" else None if self.updates else rows or None,
            error_code=error_code,
            duration=round((self.seen - self.started) * 1e6) if timed else None,
            columns=None if self.updates else self.columns,
            started_transaction=self.started_transaction,
            polled=self.polled,
        )


class _Sent(NamedTuple):
    tenant: str
    payload: bytes  # of its TRINO_SENT


class Tracker:
    """`clock` gives seconds and never runs backwards. A page is its decompressed text, or None if that is unknown."""

    def __init__(
        self,
        journal: Journal,
        upstream: str,
        tenants: Tenants,
        clock: Callable[[], float],
        hash_parameters: bool = False,
        principal_field: str = "sub",
    ) -> None:
        self._journal = journal
        self._upstream = upstream
        self.tenants = tenants
        self._clock = clock
        self._hash_parameters = hash_parameters
        self.principal_field = principal_field
        self._queries: OrderedDict[str, _Query] = OrderedDict()  # the one polled longest ago first
        self._shared: SharedQueries[_Query] | None = None

    def forget_shared(self) -> None:
        SharedQueries(self._journal, self._upstream, self._queries, _Query).forget()

    def share(self) -> None:
        """From now on another relay may see the polls of our queries, and we those of its."""
        self._shared = SharedQueries(self._journal, self._upstream, self._queries, _Query)
        with self._shared.held(None):
            pass

    def stop_sharing(self) -> None:
        """The other relays have ended, and their queries are ours."""
        if self._shared:
            with self._shared.held(None, for_good=True):
                self._sort()
        self._shared = None

    def accepted(self, submission: Submission, text: bytes | None, headers: Headers) -> None:
        """The engine answered a POST with 200. Raises nothing but the journal's `Refused`."""
        page = read_page(text)
        sent = page and self._sent(submission, page.id)
        if not (page and sent):
            self._journal.drop(1, "it could not be read" if page else "Trino's answer was not understood")
        elif number := self._append(sent):
            with self._holding(page.id):
                self._begin(number, page, headers)

    def asked(self, address: Address) -> None:
        """A poll or a heartbeat is on its way to the engine. Ids can be guessed, so the slug must be right too."""
        with self._holding(address.query_id):
            query = self._queries.get(address.query_id)
            if query and address == query.next:
                query.polled = True
                self._touch(address)

    def polled(self, address: Address, text: bytes | None, headers: Headers) -> None:
        with self._holding(address.query_id):
            if query := self._touch(address):
                query.polled = True
                page = read_page(text)
                if page and page.id == query.id:
                    query.count(address, page.rows)
                    self._advance(query, page, headers)

    def may_have_finished(self, address: Address) -> bool:
        """Whether a cancel may have come too late. Not asked of a queued query, which a poll would set going."""
        with self._holding(address.query_id):
            query = self._queries.get(address.query_id)
            return query is not None and address.executing and not query.finished

    def cancelled(self, address: Address, text: bytes | None) -> None:
        """The engine took a DELETE. `text` is the page that it gave after that, which no client has seen."""
        with self._holding(address.query_id):
            if not (query := self._touch(address)):
                return
            if page := read_page(text):
                query.read(page, [])
            if page and page.error:
                self._end(query, "error", page.error.error_name)
            elif query.finished:
                self._end(query, "ok")
            else:
                self._end(query, "error", "USER_CANCELED")

    def not_found(self, address: Address) -> None:
        """The engine has forgotten the query, as after a restart."""
        with self._holding(address.query_id):
            query = self._queries.get(address.query_id)
            if query and address == query.next:
                self._give_up(query)

    def abandon(self, idle_seconds: float) -> None:
        """End the queries that nobody has polled for so long. The engine tells no one that it gave them up."""
        with self._holding(None):
            limit = self._clock() - idle_seconds
            if self._shared:
                self._sort()
            while self._queries and (query := next(iter(self._queries.values()))).seen <= limit:
                self._give_up(query)

    def polled_within(self, seconds: float) -> bool:
        with self._holding(None):
            limit = self._clock() - seconds
            return any(query.seen > limit for query in reversed(self._queries.values()))

    def _holding(self, query_id: str | None) -> AbstractContextManager[None]:
        return self._shared.held(query_id) if self._shared else _IN_MEMORY

    def _sort(self) -> None:
        for query in sorted(self._queries.values(), key=lambda query: query.seen):
            self._queries.move_to_end(query.id)

    def _begin(self, number: int, page: Page, headers: Headers) -> None:
        if namesake := self._queries.get(page.id):  # Only a coordinator that has restarted could repeat an id.
            self._give_up(namesake)
        if len(self._queries) >= MAX_QUERIES:
            self._give_up(next(iter(self._queries.values())))
        now = self._clock()
        query = self._queries[page.id] = _Query(page.id, number, now, now, rows=page.rows)
        self._advance(query, page, headers)

    def _touch(self, address: Address) -> _Query | None:
        if query := self._queries.get(address.query_id):
            query.seen = self._clock()
            self._queries.move_to_end(query.id)
        return query

    def _advance(self, query: _Query, page: Page, headers: Headers) -> None:
        query.read(page, headers)
        if page.error:
            self._end(query, "error", page.error.error_name)
        elif page.next_uri is None or (query.finished and query.update_count is not None):
            # A write that has committed does not wait for its last, empty page, which some clients never ask for.
            self._end(query, "ok")
        else:
            query.next = address_in(page.next_uri)

    def _give_up(self, query: _Query) -> None:
        self._end(query, "ok" if query.finished else "unknown", timed=query.finished)

    def _end(self, query: _Query, status: StatementStatus, error_code: str | None = None, timed: bool = True) -> None:
        del self._queries[query.id]
        self._journal.append_eventually(
            TRINO_DONE, query.number, orjson.dumps(query.outcome(status, error_code, timed))
        )

    def _sent(self, submission: Submission, query_id: str) -> _Sent | None:
        try:
            described = self._describe(submission, query_id)
            return _Sent(described.tenant, orjson.dumps(described))
        except Exception as error:  # `on_full` decides whether it runs unrecorded. The error's text could quote SQL.
            logger.error("a statement could not be read (%s), and has no record", type(error).__name__)
            return None

    def _append(self, sent: _Sent) -> int:
        journal = self._journal
        journal.shares.meet(sent.tenant)
        if journal.shares.crowded and not journal.take_share(sent.tenant, sent.payload, statements=1):
            return 0
        return journal.append(TRINO_SENT, 0, sent.payload, statements=1)

    def _describe(self, submission: Submission, query_id: str) -> TrinoSent:
        login, sql = submission.login(self.principal_field), submission.sql()
        tenant, label_errors = self.tenants.tenant_for(login, submission.claimed_tenant())
        label_errors += () if login else (_NO_LOGIN,)
        return TrinoSent(
            self._upstream,
            query_id,
            tenant,
            login,
            sql,
            catalog=submission.header(b"catalog"),
            schema=submission.header(b"schema"),
            transaction=_transaction_key(submission.header(b"transaction-id")),
            prepared=submission.prepared(sql),
            labels=submission.labels(),
            label_errors=label_errors,
            client=submission.client(),
            oversized=submission.oversized,
            role=submission.role(),
            settings=submission.settings(),
            parameters_digest=submission.parameters_digest() if self._hash_parameters else None,
        )


def _transaction_key(transaction_id: str | None) -> str | None:
    """Whoever knows a transaction's id can commit it, so only a hash is kept."""
    if transaction_id is None or transaction_id.upper() == "NONE":
        return None
    return hashlib.blake2b(transaction_id.strip().lower().encode(), digest_size=12).hexdigest()
