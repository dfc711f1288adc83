"""No statement, header or page makes the tracker raise, and every query that Trino accepted is accounted for:
it is journalled, or else counted as lost or refused, as `on_full` says.
"""

from fuzz.tape import Tape
from gateway.attribution import Tenants
from gateway.trino.pages import Body, address_in
from gateway.trino.submission import Submission
from gateway.trino.tracker import Tracker
from lineage.journal import Refused
from tests.support.trino_relay import page, page_path

TEXTS = (
    *(b"SELECT a FROM t", b"INSERT INTO t VALUES 1", b"START TRANSACTION", b"COMMIT", b"ROLLBACK", b"USE c.s", b""),
    *(b"EXECUTE p USING 1", b"EXECUTE IMMEDIATE 'SELECT ?' USING 1", b"PREPARE p FROM SELECT 1", b"SELECT 1; SELECT 2"),
)
HEADERS = (
    *((b"x-trino-user", b"ana"), (b"x-trino-catalog", b"c"), (b"x-trino-transaction-id", b"t1")),
    *((b"x-trino-prepared-statement", b"p=SELECT+1"), (b"x-trino-prepared-statement", b"p=%24zstd%3AKLUv")),
    *((b"authorization", b"Basic YW5hOng="), (b"authorization", b"Bearer e30.eyJzdWIiOiJhIn0.x")),
    *((b"content-type", b"text/plain; charset=utf-16"), (b"x-lineage-note", b"a%20b"), (b"x-lineage-tenant-id", b"b")),
    *((b"x-trino-client-tags", b"a,b"), (b"x-trino-started-transaction-id", b"t1"), (b"content-encoding", b"gzip")),
)
PAGES = (
    {},
    {"data": [[1], [2]], "columns": [{"name": "a"}]},
    {"data": {"segments": [{"metadata": {"rowsCount": 2}}]}},
    {"state": "FINISHED"},
    {"state": "FINISHED", "updateType": "INSERT", "updateCount": 10**18},
    {"state": "FAILED", "error": {"errorName": "SYNTAX_ERROR"}},
)


class _Choices:
    def __init__(self, data):
        self.left = list(reversed(data))

    def byte(self):
        return self.left.pop() if self.left else 0

    def one_of(self, options):
        return options[self.byte() % len(options)]

    def damaged(self, text):
        if (count := self.byte() - 240) <= 0:
            return text
        at = self.byte() % (len(text) + 1)
        return text[:at] + bytes(self.byte() for _ in range(count)) + text[at + self.byte() % 4 :]

    def headers(self):
        return [(name, self.damaged(value)) for name, value in (self.one_of(HEADERS) for _ in range(self.byte() % 4))]


def check(data):
    for refuses in (False, True):
        _check(data, Tape(refuses))


def _check(data, tape):
    choices, posts, refused = _Choices(data), 0, 0
    tracker = Tracker(tape, "trino", Tenants(logins={"ana": "*"}), lambda: len(data) - len(choices.left))
    while choices.left:
        step = choices.byte() % 8
        if step < 2:
            posts += 1
            submission = Submission(choices.headers())
            submission.feed(choices.damaged(choices.one_of(TEXTS)))
            try:
                tracker.accepted(submission, choices.damaged(page(0, f"q{posts}", "QUEUED")), [])
            except Refused:
                refused += 1
        elif step == 2:
            tape.full = not tape.full
        else:
            _follow(tracker, choices, step, f"q{posts - choices.byte() % 2}")
    tracker.abandon(idle_seconds=0)
    assert tape.journalled + (refused if tape.refuses else tape.dropped) == posts
    assert not (tape.dropped if tape.refuses else refused)
    tape.check_recording(frames_a_batch=len(data) % 5 + 1)


def _follow(tracker, choices, step, query_id):
    token, headers = choices.byte() % 3, choices.headers()
    address, body = address_in(page_path(token, query_id)), Body(headers)
    body.feed(choices.damaged(page(choices.one_of([None, token + 1]), query_id, **choices.one_of(PAGES))))
    if step == 3:
        tracker.cancelled(address, body.text)
    elif step == 4:
        tracker.not_found(address)
    else:
        tracker.asked(address)
        tracker.polled(address, body.text, headers)
