import random

import pytest

from lineage.model.execution import DatasetChange, Viewer
from tests.support.stores import SECOND, context, create_as, dataset, parents, rename, shape, sources

LOAD = shape(into="raw")
TRUNCATE = shape(into="mart", operation="truncate")
APPEND = shape(["raw"], "mart")


def consumers(record):
    return [each["query_id"] for each in record["downstream_consumers"]]


def test_reads_and_derivations_pin_their_parents_and_carry_raw_sources(gateway):
    before = gateway.run(shape(["raw"]))
    assert gateway.versions("raw")[0]["source_lineage"] == [{"dataset": dataset("raw"), "first": 0, "last": 0}]
    load = gateway.run(LOAD)
    first = gateway.run(APPEND)
    gateway.run(LOAD)
    second = gateway.run(APPEND)
    top = gateway.run(create_as("top", "mart", "lookup"))
    gateway.run(LOAD)

    assert gateway.record(before)["parents"] == [{"dataset": dataset("raw"), "version": 0}]
    assert (gateway.record(load)["target"]["version"], sources(gateway.record(load))) == (1, {"raw": (1, 1)})
    assert parents(gateway.record(first)) == {"raw": 1}
    assert parents(gateway.record(second)) == {"raw": 2, "mart": 1}
    assert sources(gateway.record(top)) == {"raw": (1, 2), "lookup": (0, 0)}
    assert [(each["version"], each["query_id"]) for each in gateway.versions("mart")] == [(2, second), (1, first)]
    assert sources(gateway.versions("raw", version=2)[0]) == {"raw": (2, 2)}
    assert gateway.versions("raw", version=4) is gateway.versions("unheard_of") is None
    page = gateway.store.versions(Viewer("*"), dataset("raw"), limit=2)
    assert [each["version"] for each in gateway.versions("raw", cursor=page["next_cursor"])] == [1]


def test_only_committed_changes_make_versions(gateway):
    names = [
        gateway.run(APPEND, rows=0),
        gateway.run(APPEND, status="error", transaction="rolled_back"),
        gateway.run(APPEND, transaction="rolled_back"),
        gateway.run(APPEND, transaction="unknown"),
        gateway.run(APPEND, transaction="open", settled=None),
        gateway.run(shape(["raw"], "mart", "create_view", kind="ddl")),
        gateway.run(shape(["raw"], "mart", "create_table_as", if_not_exists=True)),
    ]
    assert {gateway.record(name)["target"]["version"] for name in names} == {None}
    assert gateway.versions("mart") is None


def test_a_replacement_forgets_what_was_there(gateway):
    create = shape(
        into="mart", operation="create_table", kind="ddl", changes=(DatasetChange("create", dataset("mart")),)
    )
    for reset in (
        lambda: gateway.transaction(TRUNCATE, APPEND),
        lambda: (gateway.run(TRUNCATE), gateway.run(APPEND)),
        lambda: (gateway.run(create), gateway.run(APPEND)),
        lambda: gateway.run(create_as("mart", "raw")),
        lambda: gateway.run(shape(["raw"], "mart", "refresh")),
    ):
        gateway.run(shape(["old"], "mart"))
        gateway.run(shape(["mart"], "mart", "update"))
        assert "old" in sources(gateway.versions("mart")[0])
        reset()
        head = gateway.versions("mart")[0]
        assert (parents(head), sources(head)) == ({"raw": 0}, {"raw": (0, 0)})


def test_a_transaction_makes_one_version_a_target_and_sees_its_own_writes(gateway):
    early, _, late, _, derive = gateway.transaction(shape(["raw"]), LOAD, shape(["raw"]), LOAD, APPEND)
    assert len(gateway.versions("raw")) == 1
    assert [parents(gateway.record(name)) for name in (early, late, derive)] == [{"raw": 0}, {"raw": 1}, {"raw": 1}]


def test_lineage_passes_through_a_staging_table_that_is_emptied_and_through_a_cycle(gateway):
    gateway.transaction(shape(["raw"], "stage"), shape(["stage"], "mart"), shape(into="stage", operation="truncate"))
    assert sources(gateway.versions("mart")[0]) == {"raw": (0, 0)}
    gateway.transaction(shape(["x"], "a"), shape(["a", "y"], "b"), shape(["b"], "a"))
    assert sources(gateway.versions("a")[0]) == {"x": (0, 0), "y": (0, 0)}
    assert gateway.store.verify().differences == []


def test_a_pin_is_taken_at_the_snapshot_and_flags_an_overlapping_commit(gateway):
    gateway.run(LOAD)
    slow = [gateway.execution(statement, duration=SECOND) for statement in (shape(["raw"]), APPEND)]
    gateway.run(LOAD)
    for execution in slow:
        execution.settled = gateway.clock.tick(SECOND)
    for name in gateway.write(*slow):
        assert gateway.record(name)["parents"] == [{"dataset": dataset("raw"), "version": 1, "concurrent": True}]


def test_many_records_read_together_have_the_pins_that_each_has_alone(gateway):
    rng = random.Random(1)
    executions = [gateway.execution(rng.choice([LOAD, APPEND, shape(["raw", "mart"])])) for _ in range(60)]
    for execution in executions[20:40]:  # a clock too coarse to tell them apart
        execution.settled = executions[39].settled
    gateway.write(*executions)
    exported = [item.record for item in gateway.store.exports.claim("test", gateway.journal).items]
    for record in exported:
        alone = gateway.record(record["query_id"])
        assert all(record[key] == alone[key] for key in ("target", "parents", "source_lineage"))
    made = [record["target"]["version"] for record in exported if record["target"] and not record["sources"]]
    assert made == list(range(1, len(made) + 1))


def test_consumers_are_the_later_readers_until_the_data_is_replaced(gateway):
    gateway.run(shape(["mart"]))
    _, write, own = gateway.transaction(shape(["mart"]), APPEND, shape(["mart"]))
    reader = gateway.run(shape(["mart", "raw"]))
    gateway.run(shape(["mart"]), status="error")
    gateway.run(shape(["raw"]))
    gateway.run(APPEND)
    deriver = gateway.run(shape(["mart"], "top"))
    gateway.run(TRUNCATE)
    gateway.run(shape(["mart"]))
    assert consumers(gateway.record(write)) == [deriver, reader, own]

    write = gateway.run(APPEND)
    readers = gateway.write(*(gateway.execution(shape(["mart"])) for _ in range(60)))
    record = gateway.record(write)
    assert (consumers(record), record["downstream_consumers_truncated"]) == (readers[:-51:-1], True)


def test_a_rename_takes_the_history_along(gateway):
    loads = [gateway.run(LOAD), gateway.run(LOAD)]
    gateway.run(rename("raw", "events"))
    loads.append(gateway.run(shape(into="events")))
    reader = gateway.run(shape(["events"]))
    assert [each["query_id"] for each in gateway.versions("events")] == loads[::-1]
    assert sources(gateway.record(reader)) == {"events": (3, 3)}
    assert consumers(gateway.record(loads[0])) == [reader]


def test_each_swap_by_dbt_is_the_next_version_of_the_final_name(gateway):
    runs = []
    for _ in range(3):
        gateway.run(LOAD)
        swap = [rename("mart", "mart__backup")] if runs else []
        build, *_ = gateway.transaction(create_as("mart__tmp", "raw"), *swap, rename("mart__tmp", "mart"))
        runs.append((build, gateway.run(shape(["mart"]))))
    for number, (build, reader) in enumerate(runs, 1):
        [version] = gateway.versions("mart", version=number)
        assert (version["query_id"], parents(version)) == (build, {"raw": number})
        assert (parents(gateway.record(reader)), consumers(gateway.record(build))) == ({"mart": number}, [reader])
    assert gateway.store.verify().differences == []


def test_a_tenant_sees_the_history_that_there_would_be_without_the_others(site):
    """The same traffic goes to two sets of tables, and only one of them also gets a third tenant's."""
    rng, gateway, viewer = random.Random(3), site.gateway(shared="etl"), Viewer("acme", "etl")
    twins = []
    for _ in range(50):
        tenant = rng.choice(["acme", "etl", "etl", "other"])
        reads, into = rng.sample("abcd", rng.randrange(3)), rng.choice([*"abcd", None])
        operation = rng.choice(["insert", "insert", "refresh"])
        statements = [shape([f"{w}{t}" for t in reads], into and f"{w}{into}", operation) for w in ("busy_", "calm_")]
        twins.append([gateway.run(each, context(tenant)) for each in statements[: 1 if tenant == "other" else 2]])
    ids = dict(pair for pair in twins if len(pair) == 2)

    def seen(record):
        pinned = str((record["parents"], record["source_lineage"], record["target"]))
        return pinned.replace("busy_", "calm_"), [ids.get(name, name) for name in consumers(record)]

    for busy, calm in ids.items():
        assert seen(gateway.record(busy, viewer)) == seen(gateway.record(calm, viewer)) == seen(gateway.record(calm))
    for table in "abcd":
        busy = [(each["version"], ids[each["query_id"]]) for each in gateway.versions(f"busy_{table}", viewer)]
        assert busy == [(each["version"], each["query_id"]) for each in gateway.versions(f"calm_{table}")]
    gateway.run(shape(["secret"], "hidden"), context("other"))
    assert gateway.versions("secret", viewer) is gateway.versions("hidden", viewer) is None
    assert gateway.store.verify().differences == []


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (("UPDATE versions SET lineage = ? WHERE content = 'derived'", b'[[["x",0,0,false]],[["x",0,9]]]'), "x 0..9"),
        (("UPDATE versions SET lineage = ? WHERE content = 'derived'", b"{"), "cannot be read"),
        (("UPDATE versions SET lineage = ? WHERE content = 'derived'", b""), "0 parents"),
        (("DELETE FROM versions WHERE content = 'raw'",), "is missing"),
    ],
)
def test_verify_finds_a_damaged_row_and_recording_goes_on(gateway, damage, complaint):
    gateway.run(LOAD)
    gateway.run(APPEND)
    sound = gateway.store.verify()
    assert (sound.checked, sound.differences) == (4, [])
    with gateway.store.database.write() as tx:
        tx.run(*damage)
    assert any(dataset("mart") in line and complaint in line for line in gateway.store.verify().differences)
    names = gateway.write(*(gateway.execution(each) for each in (APPEND, LOAD, shape(into="elsewhere"))))
    assert gateway.record(names[2])["target"]["version"] == 1


def test_a_snapshot_is_pinned_to_no_version(gateway):
    past = {"past_datasets": [dataset("mart")]}
    write = gateway.run(APPEND)
    read = gateway.record(gateway.run(shape(["mart", "lookup"], **past)))
    copy = gateway.record(gateway.run(shape(["mart"], "restored", "create_table_as", **past)))
    assert (parents(read), sources(read), parents(copy)) == ({"lookup": 0}, {"lookup": (0, 0)}, {})
    assert consumers(gateway.record(write)) == []
    gateway.run(shape(["mart"], "mart", "rollback", **past))
    assert sources(gateway.record(gateway.run(shape(["mart"])))) == {"mart": (2, 2)}
