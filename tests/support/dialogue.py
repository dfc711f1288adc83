"""A conversation with a real PostgreSQL, taped once and replayed through the tracker and the recorder."""

from contextlib import closing
from typing import NamedTuple

from gateway.postgres.tracker import Opened, Tracker
from lineage.catalog.settings import AnalysisSettings
from lineage.journal import Journal, JournalReader
from lineage.model.execution import Viewer, query_id
from lineage.model.upstream import Upstream
from lineage.recording.interpreter import Interpreter
from lineage.recording.long_transactions import numbers_set_aside
from lineage.recording.settings import RecorderSettings
from lineage.store import open_store
from tests.support.pgwire import SYNC, Wire, message, query

UPSTREAMS = {"postgres": Upstream("postgres", "postgres", "postgresql://reader@127.0.0.1/postgres")}


class Turn(NamedTuple):
    """Bytes to send, and the types of the replies to wait for, in order."""

    sent: bytes
    until: str = "Z"


def sync(*messages):
    return Turn(b"".join(messages) + SYNC)


def tape(port, turns, **parameters):
    """Pairs of what the client sent and what the server answered. A str stands for a simple query."""
    with Wire.to(port).log_in(**parameters) as wire:
        taped = [(b"", b"".join(message(*each) for each in wire.greeting if each[0] != "R"))]
        for turn in turns:
            sent, until = Turn(query(turn)) if isinstance(turn, str) else turn
            wire.send(sent)
            taped.append((sent, b"".join(message(*each) for last in until for each in wire.until(last))))
    return taped


def whole(data):
    return [data]


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]


def track(directory, taped, cut=whole, parameters=None, close=True, **options):
    """Journal a taped conversation, and return what the client would have received."""
    received = b""
    with closing(Journal(directory / "journal")) as journal:
        tracker = Tracker(journal, Opened("postgres", "acme", "postgres", "postgres", parameters or {}), **options)
        for sent, answered in taped:
            assert b"".join(map(tracker.from_client, cut(sent))) == sent
            received += b"".join(map(tracker.from_server, cut(answered)))
        if close:
            tracker.close()
    return received


def record(directory, *, restarts=False, literals="keep"):
    """The journal's records, oldest first, and the number of gaps. `restarts` starts a new recorder for every frame."""
    with (
        closing(open_store(directory / "store.sqlite")) as store,
        closing(JournalReader(directory / "journal")) as reader,
    ):
        frames, numbers = [frame for frames in iter(reader.read, []) for frame in frames], set()
        for group in [[frame] for frame in frames] if restarts else [frames]:
            settings = RecorderSettings(literals), AnalysisSettings(parse_sql=False)
            interpreter = Interpreter(reader, store.attach(reader.id, numbers_set_aside), UPSTREAMS, *settings)
            for frame in group:
                interpreter.handle(frame)
            store.write(reader.id, batch := interpreter.batch(group[-1][2]))
            interpreter.catalogs.close()
            numbers |= {execution.number for execution in batch.executions}
        records = [store.record(Viewer("acme"), query_id(reader.id, number)) for number in sorted(numbers)]
        return records, store.counters(reader.id)["gaps"]


def outcome(record):
    """Such as `ok committed 2`, or `error rolled_back 22012`."""
    parts = record["status"], record["transaction"], record["rows"], record["error_code"]
    return " ".join(str(part) for part in parts if part is not None)
