"""The turns that a real Trino cannot be made to take on cue. tests/gateway/trino/test_clients.py has the rest."""

import itertools

import orjson
import pytest

from lineage.capture import TRINO_DONE, TRINO_SENT, TrinoDone, TrinoSent
from lineage.catalog.settings import AnalysisSettings
from lineage.labels.settings import LabelSettings
from lineage.model.execution import Batch
from lineage.model.upstream import Upstream
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.long_transactions import SetAside
from lineage.recording.resolution import Catalogs
from lineage.recording.settings import RecorderSettings
from lineage.recording.trino import TrinoQueries

UPSTREAMS = {"trino": Upstream("trino", "trino", "http://127.0.0.1:1")}
MINUTE = 60_000_000
PINNED = LabelSettings({"vendor": {"agent_pipeline": "vendor_mcp"}})


class Recording:
    """Stores a batch after every event and, if `restarts`, starts afresh from what was stored."""

    def __init__(self, restarts, literals="keep"):
        self.executions, self.state, self.now = {}, {}, 1
        self._restarts, self._literals, self._numbers = restarts, literals, itertools.count(1)
        self._start()

    def _start(self):
        catalogs = Catalogs(UPSTREAMS, AnalysisSettings(parse_sql=False), {}, lambda *_: ())
        self._builder = BatchBuilder(
            catalogs, SetAside({}), UPSTREAMS, RecorderSettings(literals=self._literals), PINNED
        )
        unsettled = {number: each for number, each in self.executions.items() if each.settled is None}
        self._sessions = TrinoQueries(self._builder, self.state, unsettled)

    def send(self, sql, user="alice", **fields):
        return self._handle(TRINO_SENT, 0, TrinoSent("trino", "id", "acme", user, sql, **fields))

    def finish(self, number, status="ok", **fields):
        self._handle(TRINO_DONE, number, TrinoDone(status, **fields))
        return number

    def outcomes(self):
        return [(each.status, each.transaction) for _, each in sorted(self.executions.items())]

    def store(self):
        batch = Batch(0, self.now)
        self._sessions.save(batch)
        self._builder.drain(batch)
        self.executions |= {execution.number: execution for execution in batch.executions}
        self.state = {key: value for key, value in (self.state | batch.state).items() if value is not None}
        if self._restarts:
            self._start()

    def _handle(self, kind, key, event):
        number = next(self._numbers)
        self._sessions.handle((number, 0, self.now, 0, 0, kind, key, orjson.dumps(event)))
        self.store()
        return number


@pytest.fixture(params=[False, True], ids=["straight", "restarting"])
def recording(request):
    recording = Recording(request.param)
    recording.finish(recording.send("START TRANSACTION"), started_transaction="t")
    recording.finish(recording.send("INSERT INTO t VALUES 1", transaction="t"))
    yield recording
    assert recording.state == {}


def test_a_commit_settles_its_transaction_as_one_unit(recording):
    recording.finish(recording.send("COMMIT", transaction="t"))
    assert recording.outcomes() == [("ok", "committed")] * 3
    assert {execution.unit for execution in recording.executions.values()} == {1}


def test_a_commit_whose_answer_is_lost_leaves_its_transaction_unknown(recording):
    recording.finish(recording.send("COMMIT", transaction="t"), "unknown")
    assert recording.outcomes() == [("ok", "unknown"), ("ok", "unknown"), ("unknown", "unknown")]


def test_a_transaction_expires_only_while_nothing_runs_in_it(recording):
    slow = recording.send("SELECT 1", transaction="t")
    recording.now += 60 * MINUTE
    recording.store()
    recording.finish(slow)
    assert recording.outcomes() == [("ok", "open")] * 3
    recording.now += 16 * MINUTE
    recording.store()
    assert recording.outcomes() == [("ok", "unknown")] * 3


def test_a_statement_that_ends_after_a_rollback_is_not_committed(recording):
    late = recording.send("INSERT INTO t VALUES 2", transaction="t")
    recording.finish(recording.send("ROLLBACK", transaction="t"))
    recording.finish(late)
    assert recording.executions[late].transaction in ("rolled_back", "unknown")


@pytest.mark.parametrize(
    ("code", "polled", "outcome"),
    [
        ("USER_CANCELED", True, "unknown"),
        ("ABANDONED_QUERY", True, "unknown"),
        ("USER_CANCELED", False, "rolled_back"),
        ("DIVISION_BY_ZERO", True, "rolled_back"),
    ],
)
def test_a_write_that_is_stopped_from_outside_may_be_in_place(code, polled, outcome):
    recording = Recording(restarts=False)
    recording.finish(recording.send("INSERT INTO t VALUES 1"), "error", error_code=code, polled=polled)
    assert recording.outcomes() == [("error", outcome)]


def test_an_oversized_statement_says_why_it_is_opaque():
    recording = Recording(restarts=True)
    number = recording.finish(recording.send("", oversized=10**9))
    assert [gap.code for gap in recording.executions[number].shape.lineage.gaps] == ["statement_too_long"]


@pytest.mark.parametrize(
    "sql", ["EXECUTE IMMEDIATE 'SELECT a, ''planted'', ?' USING 'planted'", "EXECUTE p", "SELECT a; SELECT 'planted'"]
)
def test_masking_keeps_the_query_and_loses_its_values(sql):
    recording = Recording(restarts=False, literals="mask")
    number = recording.send(sql, prepared={"p": "SELECT a, 'planted'"})
    assert recording.executions[number].sql.startswith("SELECT a")
    assert "planted" not in recording.executions[number].sql + repr(recording.state)


def test_neither_a_header_nor_a_comment_overrides_a_pinned_label():
    recording, sql = Recording(restarts=False), "/*agent_pipeline='comment',note='kept'*/ SELECT 1"
    sent = [recording.send(sql, user, labels=(("agent_pipeline", "header"),)) for user in ("vendor", "alice")]
    assert [recording.executions[number].context.labels for number in sent] == [
        {"agent_pipeline": "vendor_mcp", "note": "kept"},
        {"agent_pipeline": "comment", "note": "kept"},
    ]
