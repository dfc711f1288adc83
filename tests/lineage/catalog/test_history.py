from pathlib import Path

import pytest

from lineage.catalog.entries import Entry
from lineage.catalog.history import EntryVersion, History
from lineage.model.catalog import BaseColumn, Binding, Contents, Origin, Relation
from lineage.model.names import TableName
from lineage.recording.resolution import saved
from lineage.session.overlay import Overlay

T, U = TableName("shop", "public", "t"), TableName("shop", "public", "u")
TEMPORARY = TableName("shop", "pg_temp", "w")


def table(name, *columns, **more):
    return Entry(Relation(name, "table", dict.fromkeys(columns, "")), **more)


def test_a_reading_never_overwrites_earlier_history():
    history = History()
    history.record({T: table(T, "a")}, 10)
    history.record({T: table(T, "a", "b", "c")}, 50)
    history.replay(T, table(T, "a", "b"), 30)
    assert history.entry(T, 9) is None
    assert [list(history.entry(T, at).relation.columns) for at in (10, 30, 50)] == [["a"], ["a", "b"], ["a", "b", "c"]]


def test_replayed_ddl_stands_between_a_statement_and_a_later_reading():
    history = History(
        {T: [EntryVersion(10, table(T, "a"), True), EntryVersion(30, None, False), EntryVersion(50, table(T), True)]}
    )
    assert history.around(T, 20, 20)[1] is None
    assert history.around(T, 40, 40)[1].since == 50


def test_a_reading_holds_only_for_statements_sent_after_it_ended():
    before, after = EntryVersion(10, table(T, "a"), True, ended=11), EntryVersion(20, None, True, ended=30)
    history = History({T: [before, after]})
    assert history.around(T, at=40, sent=25) == (before, after)
    assert history.around(T, at=40, sent=35) == (after, None)


def test_a_reading_without_news_changes_nothing():
    history = History()
    history.record_database("shop", {T: table(T, "a")}, 10)
    revision = history.revision
    history.record_database("shop", {T: table(T, "a")}, 20)
    history.record_database("other", {}, 20)
    assert history.revision == revision


def test_what_a_reading_of_the_database_lacks_is_gone():
    history = History()
    history.record_database("shop", {T: table(T), U: table(U)}, 10)
    history.record_database("shop", {T: table(T)}, 20)
    assert (history.entry(U, 19), history.entry(U, 20)) == (table(U), None)


def test_forgetting_keeps_what_still_holds():
    history = History()
    history.record({T: table(T, "a", oid=1), U: table(U, oid=2)}, 10)
    history.record({T: table(T, "b", oid=3), U: None}, 20)
    history.forget(30)
    assert list(history.names()) == [T]
    assert history.entry(T, 30) == table(T, "b", oid=3)
    assert [list(history.names_of("shop", oid)) for oid in (1, 2, 3)] == [[], [], [T]]


def test_a_name_that_changes_all_the_time_has_bounded_history():
    history = History()
    for at in range(1000):
        history.replay(T, table(T, str(at)), at)
    assert len(history.versions(T)) < 100
    assert history.entry(T, 999) == table(T, "999")


def test_a_commit_shares_all_but_temporary_relations():
    overlay, fleeting = Overlay(), TableName("shop", "pg_temp", "x")
    overlay.write(T, table(T))
    overlay.write(U, None)
    overlay.write(TEMPORARY, table(TEMPORARY))
    overlay.write(fleeting, table(fleeting, on_commit_drop=True))
    assert overlay.commit() == {T: table(T), U: None}
    assert overlay.entries == {TEMPORARY: table(TEMPORARY)}


def test_a_rollback_brings_back_a_temporary_table():
    overlay = Overlay({TEMPORARY: table(TEMPORARY)})
    overlay.write(T, table(T))
    overlay.discard_temporary()
    assert overlay.entries[TEMPORARY] is None
    overlay.rollback_to(0)
    assert overlay.entries == {TEMPORARY: table(TEMPORARY)}
    overlay.discard_temporary()
    assert overlay.entries == {}


def full_entry():
    column = BaseColumn(T, "a")
    contents = Contents(
        {"z": Origin((column,), "direct", None)}, (T,), (("filter", column),), (("user_function", "f"),)
    )
    relation = Relation(
        TEMPORARY, "view", {"z": "", "": "int"}, "SELECT", ("s",), {T: Binding(U, {"a": "b"})}, contents
    )
    return Entry(relation, attnums=(1, 3), comment="é")


def test_saved_values_come_back_equal():
    value = saved.SavedName(TEMPORARY, (EntryVersion(1, full_entry(), True),))
    restored = saved.decode(saved.encode(value), saved.SavedName)
    assert restored == value
    assert restored.versions[0].entry.reads[0].name == "u"


def test_the_state_of_store_format_1_is_read():
    history, overlay = Path(__file__).with_name("state-format1.jsonl").read_bytes().splitlines()
    assert saved.decode(history, saved.SavedName) == (TEMPORARY, (EntryVersion(1, full_entry(), True),))
    assert saved.decode(overlay, saved.SavedOverlay) == ({TEMPORARY: full_entry()}, [(T, None)])


@pytest.mark.parametrize("data", [b"", b'{"Popen": {}}', b'{"Entry": {"nonsense": 1}}', b'[{"Entry": 1}]', b"[{}]"])
def test_unreadable_state_is_a_value_error(data):
    with pytest.raises(ValueError):
        saved.decode(data, saved.SavedName)
