"""OpenLineage events of every kind, for the checks that hold them against the standard."""

from lineage.export.openlineage.events import Runs
from lineage.export.settings import OpenLineageSettings
from tests.support.exporting import AGENT, INSERT, SELECT, TWO_WRITES, UPSTREAMS

STATEMENTS = [
    *(SELECT, INSERT, TWO_WRITES, "SELECT 1", "SELECT * FROM nowhere", "CALL p()", "TRUNCATE totals"),
    "SELECT id, id, rank() OVER (PARTITION BY region ORDER BY revenue) FROM sales ORDER BY year",
    "CREATE VIEW v AS SELECT upper(name) FROM customers",
    "UPDATE totals SET total = total + 1 WHERE region = 'x'",
    'SELECT * FROM "odd.""name""/::>"',
]
OUTCOMES = [
    {},
    {"status": "error", "transaction": "rolled_back", "error_code": "22012"},
    {"status": "unknown", "transaction": "unknown", "duration": None},
]


def record_every_outcome(recorded, sql):
    for outcome in OUTCOMES:
        for labels in (AGENT, {}):
            recorded.run(sql, labels, **outcome)


def events(recorded):
    runs = Runs(OpenLineageSettings(include_question=True), UPSTREAMS)
    statements = [runs.of(item) for item in recorded.items()]
    return [event for each in statements for run in (each, each.parent) if run for event in (run.start, run.end)]
