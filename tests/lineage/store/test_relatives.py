"""Versions and lists of partitions and inheritance children."""

import pytest

from lineage.model.execution import DatasetChange, Definition
from lineage.store import Filters
from lineage.store.versions.relatives import MOST_DESCENDANTS
from tests.support.stores import EVERYONE, dataset, parents, rename, shape, sources


def ddl(action, child, parent=None):
    return shape(kind="ddl", changes=(DatasetChange(action, dataset(child), parent and dataset(parent)),))


def define(gateway, is_partition=True, **parent_of):
    gateway.write(
        definitions=[
            Definition(
                dataset(child), "table", {}, parents=(dataset(parent),) if parent else (), is_partition=is_partition
            )
            for child, parent in parent_of.items()
        ]
    )


def read(gateway, table):
    return gateway.record(gateway.run(shape([table])))


def heads(gateway, *tables):
    return [parents(read(gateway, table))[table] for table in tables]


def listed(gateway, **filters):
    return {item["query_id"] for item in gateway.store.queries(EVERYONE, Filters(**filters))["queries"]}


@pytest.fixture(autouse=True)
def versions_stay_consistent(gateway):
    yield
    assert gateway.store.verify().differences == []
    assert "store_errors" not in gateway.store.counters(gateway.journal)


def test_a_write_goes_up_and_down_but_not_sideways(gateway):
    define(gateway, y25="ev", y26="ev", jan="y25")
    write = gateway.run(shape(["src"], "jan"))
    assert heads(gateway, "ev", "y25", "jan", "y26") == [1, 1, 1, 0]
    reader = read(gateway, "ev")
    assert sources(reader) == {"src": (0, 0)}
    consumers = {each["query_id"] for each in gateway.record(write)["downstream_consumers"]}
    assert (reader["query_id"] in consumers, len(consumers)) == (True, 4)
    gateway.run(shape(["other"], "ev"))
    assert heads(gateway, "ev", "y25", "jan", "y26") == [2, 2, 2, 1]
    assert sources(read(gateway, "y26")) == {"other": (0, 0)}


def test_truncating_a_parent_empties_all_but_truncating_a_partition_does_not(gateway):
    define(gateway, a="ev", b="ev")
    gateway.run(shape(["src"], "ev"))
    gateway.run(shape(into="a", operation="truncate"))
    assert [sources(read(gateway, table)) for table in ("ev", "a")] == [{"src": (0, 0)}, {}]
    gateway.run(shape(into="ev", operation="truncate"))
    assert [sources(read(gateway, table)) for table in ("ev", "b")] == [{}, {}]


def test_an_inheritance_child_gets_its_parents_updates_but_not_its_inserts(gateway):
    define(gateway, is_partition=False, kid="people")
    gateway.run(shape(into="people"))
    gateway.run(shape(["people"], "people", "update", only=[dataset("people")]))
    assert heads(gateway, "people", "kid") == [2, 0]
    gateway.run(shape(["people"], "people", "update"))
    gateway.run(shape(["src"], "kid"))
    gateway.run(shape(into="people", operation="truncate", only=[dataset("people")]))
    assert heads(gateway, "people", "kid") == [5, 2]
    assert "src" in sources(read(gateway, "people"))


def test_attach_detach_rename_and_drop_count_from_their_place_in_one_batch(gateway):
    load, select = shape(["src"], "part"), shape(["ev"])
    steps = [load, select, ddl("attach", "part", "ev"), select, rename("part", "p"), shape(into="p"), select]
    steps += [
        ddl("detach", "p", "ev"),
        shape(["late"], "p"),
        select,
        ddl("attach", "p", "ev"),
        ddl("drop", "p"),
        select,
    ]
    ids = gateway.write(
        *map(gateway.execution, steps), definitions=[Definition(dataset("p"), "table", {}, dropped=True)]
    )
    reads = [gateway.record(name) for name, step in zip(ids, steps, strict=True) if step is select]
    assert [parents(each)["ev"] for each in reads] == [0, 1, 2, 3, 5]
    assert [sorted(sources(each)) for each in reads] == [["ev"], ["src"], ["src"], ["src"], ["late", "src"]]
    assert listed(gateway, table="ev", kind="write") == {ids[5]}
    assert listed(gateway, table="p", kind="read") == {ids[3], ids[6]}


def test_a_parent_with_many_partitions_is_pinned_in_their_place(gateway):
    define(gateway, **{f"p{n}": "ev" for n in range(MOST_DESCENDANTS + 1)})
    gateway.run(shape(["first"], "p0"))
    earlier = read(gateway, "p1")
    gateway.run(shape(["src"], "ev"))
    assert parents(gateway.record(earlier["query_id"])) == {"p1": 0}
    assert parents(read(gateway, "p1")) == {"p1": 0, "ev": 2}
    assert "src" in sources(gateway.record(gateway.run(shape(["p1"], "mart"))))
    gateway.run(ddl("detach", "p1", "ev"))
    assert (parents(detached := read(gateway, "p1")), "src" in sources(detached)) == ({"p1": 1}, True)


def test_a_list_spans_a_thousand_partitions_each_with_its_own_time(gateway):
    def create(name):
        changes = DatasetChange("create", dataset(name)), DatasetChange("attach", dataset(name), dataset("ev"))
        return shape(kind="ddl", changes=changes)

    steps = [step for n in range(1000) for step in (create(f"p{n}"), shape([f"p{n}"]))]
    ids = gateway.write(*map(gateway.execution, steps))
    parent = gateway.run(shape(["ev"]))
    page = gateway.store.queries(EVERYONE, Filters(column="ev.id"), limit=3)["queries"]
    assert [item["query_id"] for item in page] == [parent, ids[-1], ids[-3]]
    assert listed(gateway, column="p7.id") == {ids[15], parent}
