"""A journal in memory that can be full at will, and the recorder's reading of it."""

from contextlib import closing

from lineage.catalog.settings import AnalysisSettings
from lineage.journal import Frame, Refused
from lineage.model.upstream import Upstream
from lineage.recording.interpreter import Interpreter
from lineage.recording.settings import RecorderSettings
from lineage.store import Checkpoint

UPSTREAMS = {
    "postgres": Upstream("postgres", "postgres", "postgresql://reader@127.0.0.1/postgres"),
    "trino": Upstream("trino", "trino", "http://reader@127.0.0.1"),
}


class _NeverCrowded:
    crowded = False

    def meet(self, tenant):
        pass


class Tape:
    id = "0123456789"

    def __init__(self, refuses=False):
        self.refuses = refuses
        self.full = False
        self.shares = _NeverCrowded()
        self.frames = []
        self.end, self.journalled, self.dropped = 1, 0, 0

    def new_key(self):
        return 1

    def append(self, kind, key, payload, statements=0, reserve=None):
        if self.full:
            self.drop(statements)
            return 0
        return self.append_eventually(kind, key, payload, statements)

    def append_eventually(self, kind, key, payload, statements=0):
        position, self.end = self.end, self.end + len(payload) + 40
        self.journalled += statements
        self.frames.append(Frame(position, self.end, position, self.journalled, statements, kind, key, payload))
        return position

    def has_room(self):
        return not self.full

    def drop(self, statements, cause="the journal is full"):
        if statements and self.refuses:
            raise Refused(cause)
        self.count_dropped(statements)

    def count_dropped(self, statements):
        self.dropped += statements

    def check_recording(self, frames_a_batch):
        """Once everything has ended, each statement on the tape has settled exactly once."""
        settings = RecorderSettings(), AnalysisSettings(parse_sql=False)
        interpreter = Interpreter(self, Checkpoint(1, {}, []), UPSTREAMS, *settings)
        settled = []
        with closing(interpreter.catalogs):
            for start in range(0, len(self.frames), frames_a_batch):
                for frame in self.frames[start : start + frames_a_batch]:
                    interpreter.handle(frame)
                settled += _stored(interpreter.batch(interpreter.position))
            settled += _stored(interpreter.batch(2**60))
        assert len(set(settled)) == len(settled), "a statement settled twice"
        assert len(settled) == self.journalled, "a statement has no settled record"


def _stored(batch):
    for execution in batch.executions:
        execution.stored = True
        assert execution.settled is None or execution.status != "running"
    return [execution.number for execution in batch.executions if execution.settled is not None]
