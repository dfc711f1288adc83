"""Takes a person's questions out of the graph and its word index, unless someone else has asked them too."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.database import Transaction
from lineage.graph.rows import Run
from lineage.graph.words import Field
from lineage.model.erasure import person_key
from lineage.model.execution import Viewer
from lineage.store import lookup
from lineage.store.graph import pruning, word_index
from lineage.store.graph.keys import key_of, key_range
from lineage.store.graph.word_index import WordRow
from lineage.store.texts.table import NODE_NAME

_REINDEXED = 10_000  # the latest questions, among which a word's new place is looked for
_OTHER_ASKERS = "SELECT node FROM question_askers WHERE node IN ? AND tenant = ? AND person <> ?"
_LATEST = f"""SELECT node, {NODE_NAME} FROM (
    SELECT * FROM graph_nodes WHERE node BETWEEN ? AND ? AND tenant = ? ORDER BY seen DESC LIMIT ?
) n ORDER BY seen DESC"""
# Where a question's rows name its last run: the table, and the column that holds the question's key.
_LAST_RUNS = (("graph_edges", "dst"), ("graph_edges", "src"), ("graph_node_gaps", "node"))


def outliving_records(tx: Transaction, tenant: str, user_id: str) -> set[str]:
    """The person's questions whose records retention has removed."""
    sql = f"""SELECT {NODE_NAME} FROM question_askers a CROSS JOIN graph_nodes n
             WHERE a.person = ? AND n.node = a.node AND n.tenant = a.tenant"""
    return {f"question:{name}" for name in tx.column(sql, person_key(tenant, user_id))}


def erase(tx: Transaction, tenant: str, user_id: str, asked: Collection[str], by_others: Collection[str]) -> set[int]:
    """Gives the keys of those that stay."""
    person, nodes = person_key(tenant, user_id), {key_of(node): node for node in asked}
    kept = {*tx.column(_OTHER_ASKERS, list(nodes), tenant, person), *(nodes.keys() & map(key_of, by_others))}
    tx.run("DELETE FROM question_askers WHERE person = ?", person)
    gone = {key: node for key, node in nodes.items() if key not in kept}
    pruning.remove_nodes(tx, tenant, list(gone))
    _remove_words(tx, tenant, gone)
    return kept


def _remove_words(tx: Transaction, tenant: str, gone: dict[int, str]) -> None:
    """By the words themselves, since a table may have been renamed or a view changed after the question was asked."""
    words = {row.word for node in gone.values() for row in word_index.of_question(tenant, node, [0])}
    sql = f"SELECT {', '.join(WordRow._fields)} FROM graph_words WHERE word IN ? AND tenant = ? AND field = ?"
    rows = [row for row in map(WordRow._make, tx.rows(sql, words, tenant, int(Field.QUESTIONS))) if row.node in gone]
    word_index.remove_words(tx, rows)
    word_index.remove_unused(tx, words)
    word_index.put_words(tx, _of_other_questions(tx, tenant, {(row.word, row.dataset) for row in rows}))


def _of_other_questions(tx: Transaction, tenant: str, lost: set[tuple[str, int]]) -> Iterable[WordRow]:
    """A word is indexed under the latest question that had it. An earlier one must now lead to the table again."""
    words = {word for word, _ in lost}
    for key, name in tx.rows(_LATEST, *key_range("question"), tenant, _REINDEXED) if lost else ():
        node = f"question:{name}"
        if any(row.word in words for row in word_index.of_question(tenant, node, [0])):
            rows = word_index.of_question(tenant, node, pruning.datasets_of_question(tx, tenant, key))
            found = [row for row in rows if (row.word, row.dataset) in lost]
            lost = lost - {(row.word, row.dataset) for row in found}
            words = {word for word, _ in lost}
            yield from found


def unlink_runs(tx: Transaction, tenant: str, kept: Collection[int]) -> None:
    """A question that stays must not lead to an erased record, or it would still tell what that person asked."""
    for table, column in _LAST_RUNS:
        where = f"{column} IN ? AND tenant = ?"
        for packed in tx.column(f"SELECT DISTINCT last_run FROM {table} WHERE {where}", list(kept), tenant):
            run = Run.unpack(packed)
            found = run and lookup.find(tx, Viewer(tenant), run.query_id)
            if run and isinstance(found, lookup.Found) and found.stored.execution.context.erased:
                sql = f"UPDATE {table} SET last_run = ? WHERE {where} AND last_run = ?"
                tx.run(sql, run._replace(query_id="").pack(), list(kept), tenant, packed)
