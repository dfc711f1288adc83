"""Work is counted in SQLite's own instructions, which no other load on the machine changes."""

from lineage.model.execution import Viewer
from lineage.store import Filters
from tests.support.stores import EVERYONE, Site, context, dataset, shape

TRAFFIC = [shape(["raw"]), shape(["mart"]), shape(into="raw"), shape(["raw"], "mart"), *[shape(["stock"])] * 6]


def instructions(store, action):
    ticks = []
    with store.database.read() as tx:
        connection = tx._connection
    connection.set_progress_handler(lambda: ticks.append(1), 50)
    action()
    connection.set_progress_handler(None, 0)
    return 50 * len(ticks)


def test_no_lookup_list_or_write_grows_with_the_store(tmp_path):
    with Site(tmp_path / "store.sqlite") as site:
        gateway = site.gateway()
        store, who = gateway.store, context(session_id="early", query_id="label", agent_pipeline="sql")
        read, write = gateway.transaction(shape(["raw", "rare"]), shape(["raw"], "mart"), who=who)
        gateway.run(shape(["raw"]), status="error", engine_id="trino-1")
        lists = [
            *(Filters(), Filters(table="rare"), Filters(column="id"), Filters(session_id="early")),
            *(Filters(status="ok"), Filters(status="error"), Filters(kind="ddl"), Filters(until=site.clock.now)),
        ]
        actions = {
            **{name: lambda name=name: gateway.record(name) for name in (read, write, "label", "trino-1", "absent")},
            **{each: lambda each=each: store.queries(EVERYONE, each) for each in lists},
            "a tenant's list": lambda: store.queries(Viewer("other")),
            "a version": lambda: store.versions(EVERYONE, dataset("mart"), 1),
            "an export": lambda: store.exports.claim("kafka", gateway.journal, 10),
            "a write": lambda: gateway.run(shape(["raw"], "mart")),
            "retention": gateway.maintain,
        }
        work = []
        for batches in (2, 18):
            for _ in range(batches):
                gateway.write(*(gateway.execution(each) for each in TRAFFIC * 30))
            work.append({name: instructions(store, action) for name, action in actions.items()})
        small, large = work
        assert {name: (small[name], large[name]) for name in actions if large[name] > 2 * small[name] + 1000} == {}
