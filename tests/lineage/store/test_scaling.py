"""Work is counted in SQLite's own instructions, which no other load on the machine changes."""

from lineage.graph.settings import GraphSettings
from lineage.model.execution import Viewer
from lineage.service.graph import GraphService
from lineage.store import Filters
from lineage.store.graph import read_sets
from lineage.store.texts import index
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


def test_no_search_or_impact_grows_with_the_questions(tmp_path, monkeypatch):
    for name, value in {"_BLOCKS": 8, "_SEGMENT": 128}.items():
        monkeypatch.setattr(index, name, value)
    monkeypatch.setattr(read_sets, "_ROWS_A_PIECE", 50)
    with Site(tmp_path / "store.sqlite") as site:
        gateway, read = site.gateway(), shape(["raw"])
        store, graph = gateway.store, GraphService(lambda: gateway.store, lambda: 0, GraphSettings(), None)
        gateway.run(read, context(user_question="Any zebras?"))
        actions = {
            **{text: lambda text=text: graph.catalog(EVERYONE, text, limit=3) for text in ("zebra", "z", "y", "none")},
            "a list": lambda: store.queries(EVERYONE, Filters(q="zebra")),
            "impact": lambda: graph.impact(EVERYONE, f"dataset:{dataset('raw')}", limit=3),
        }
        work = []
        for numbers in (range(1, 512), range(512, 4096)):
            gateway.write(*(gateway.execution(read, context(user_question=f"Why {number}?")) for number in numbers))
            with store.database.write() as tx:
                while index.build_one(tx):
                    pass
            work.append({name: instructions(store, action) for name, action in actions.items()})
        small, large = work
        assert {name: (small[name], large[name]) for name in actions if large[name] > 2 * small[name] + 1000} == {}
