"""What `affected` and `diff` need of the store, on both engines. tests/live/corrections has their rules."""

from lineage.graph.settings import GraphSettings
from lineage.model.execution import Viewer
from lineage.service.affected import affected
from lineage.service.diff.comparison import compare
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility
from tests.support.stores import DAY, context, create_as, dataset, shape

ACME = Viewer("acme")
FIX, READ_MART = shape([], "sales"), shape(["mart"])


def ask(gateway, fix):
    with gateway.store.database.read() as tx:
        reader = Reader(tx, Visibility(ACME, sees_unused=False), GraphSettings(), gateway.clock())
        return affected(reader, ACME, fix, since=0, limit=100, cursor=None)


def ids(reply):
    return [each["query_id"] for each in reply["queries"]]


def test_a_job_that_runs_again_and_again(gateway):
    expected = []
    for _ in range(3):
        gateway.run(shape([], "mart", "truncate"))
        gateway.run(READ_MART)
        expected += [gateway.run(shape(["sales"], "mart")), gateway.run(READ_MART)]
    gateway.run(create_as("theirs", "sales"), context("globex"))
    fix = gateway.run(FIX)
    reply = ask(gateway, fix)
    assert ids(reply) == expected[::-1]
    assert [(each["dataset"], each["query_id"]) for each in reply["stale"]] == [(dataset("mart"), expected[-2])]
    gateway.transaction(shape([], "mart", "truncate"), shape(["sales"], "mart"), READ_MART)
    assert (ids(reply := ask(gateway, fix)), reply["datasets"]) == (expected[::-1], [])


def test_a_table_that_was_filled_before_the_oldest_record(site):
    gateway = site.gateway(days=1)
    gateway.run(create_as("mart", "sales"))
    site.clock.tick(2 * DAY)
    read = gateway.run(READ_MART)
    gateway.maintain()
    reply = ask(gateway, gateway.run(FIX))
    assert (ids(reply), reply["datasets"], reply["stale"][0]["query_id"]) == ([read], [dataset("mart")], None)
    assert "retention" in [spot["code"] for spot in reply["blind_spots"]]


def test_a_diff_lists_the_writes_of_a_transaction_and_says_what_old_records_lack(gateway):
    before = gateway.run(READ_MART)
    first, _, last = gateway.transaction(shape([], "mart"), FIX, shape([], "mart", "update"))
    reply = compare(gateway.store, ACME, before, gateway.run(READ_MART))
    assert [write["query_id"] for write in reply["differences"][0]["writes"]] == [last, first]
    assert "settings_unknown" in [spot["code"] for spot in reply["blind_spots"]]


def test_gateways_of_one_store_hash_with_one_key(site):
    first, second = (site.gateway().store.parameter_key() for _ in range(2))
    assert first == second and len(first) == 32
