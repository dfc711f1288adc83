"""Contexts as rows. Each is stored once, and is removed with its last use.

An agent's every question makes a new one. So they are numbered as they come, which puts a batch's rows and index
entries on a few pages, and a row is small: its question is in `texts`, and the rest is compressed.
"""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable

import msgspec

from lineage.database import Row, Transaction, clean, encode, ident
from lineage.database.values import decode_as, pack
from lineage.model.execution import StatementContext
from lineage.store import meta, search_terms
from lineage.store.texts import table as texts

_LOOKUPS_A_STEP = 32
_COMPRESSED = b"Z"  # Format 1 has plain JSON.
_WINDOW_BITS = -11
# What most bodies have in common. Stored rows cannot be read without it, so it never changes.
_DICTIONARY = (
    b'"dialect":"trino","source":"","tags":["],"tool":"","tool_user":"","model":"","dashboard":"","erased":true'
    b',"labels_from_trace":["consumer":"","query_id":"","traceparent":"00-","answer_id":"","session_id":"","user_id":"'
    b'","agent_pipeline":"{"key":"","tenant":"default","upstream":"postgres","dialect":"postgres","database":"postgres"'
    b',"schema":"public","user":"postgres","labels":{"user_question":""},"label_errors":[],"client":{"application_name"'
    b':""},"role":"postgres","settings":{"TimeZone":"Etc/UTC","DateStyle":"ISO, MDY","IntervalStyle":"postgres"}}'
)
_COMPRESSOR = zlib.compressobj(2, zlib.DEFLATED, _WINDOW_BITS, 3, zlib.Z_FIXED, _DICTIONARY)
_SELECT = "SELECT c.id, c.body, (SELECT text FROM texts t WHERE t.id = c.question) FROM contexts c"

_Identity = tuple[int, int]  # the id of its question, or 0, and a hash of its key


def save(tx: Transaction, contexts: Collection[StatementContext]) -> dict[StatementContext, int]:
    """Store those that are new, and give the id of each."""
    asked = {each: texts.of_question(each.tenant, text) for each in contexts if (text := _question(each))}
    question_ids, new_questions = texts.save(tx, asked.values())
    identities = {
        each: (question_ids[asked[each]] if each in asked else 0, ident("contexts", each.key)) for each in contexts
    }
    ids = _find(tx, {identity for each, identity in identities.items() if asked.get(each) not in new_questions})
    if new := {identity: each for each, identity in identities.items() if identity not in ids}:
        last = meta.get(tx, "last_context")
        meta.put(tx, "last_context", last + len(new))
        ids.update((identity, key) for key, identity in enumerate(sorted(new), last + 1))
        terms = {ids[identity]: list(search_terms.of_context(each)) for identity, each in new.items()}
        rows = [(ids[each], *each, pack(terms[ids[each]]), _body(new[each])) for each in sorted(new)]
        tx.load("contexts", ("id", "question", "hash", "terms", "body"), rows)
        search_terms.add(tx, terms)
    return {each: ids[identity] for each, identity in identities.items()}


def _find(tx: Transaction, identities: set[_Identity]) -> dict[_Identity, int]:
    """A few at a time, since the engine tries every question with every hash."""
    ordered, found = sorted(identities), {}
    for start in range(0, len(ordered), _LOOKUPS_A_STEP):
        questions, hashes = map(set, zip(*ordered[start : start + _LOOKUPS_A_STEP], strict=True))
        rows = tx.rows("SELECT question, hash, id FROM contexts WHERE question IN ? AND hash IN ?", questions, hashes)
        found.update({(question, digest): key for question, digest, key in rows})
    return found


def load(tx: Transaction, ids: Iterable[int]) -> dict[int, StatementContext]:
    return _decoded(tx.rows(f"{_SELECT} WHERE c.id IN ?", set(ids)))


def page(tx: Transaction, after: int, limit: int) -> dict[int, StatementContext]:
    return _decoded(tx.rows(f"{_SELECT} WHERE c.id > ? ORDER BY c.id LIMIT ?", after, limit))


def remove_unused(tx: Transaction, ids: Iterable[int]) -> list[StatementContext]:
    rows = tx.rows(
        "DELETE FROM contexts WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM execution_groups WHERE context = contexts.id)"
        " RETURNING id, body, question, terms",
        set(ids),
    )
    search_terms.remove(tx, {key: terms for key, _, _, terms in rows})
    asked = tx.rows("SELECT id, node, text FROM texts WHERE id IN ?", {question for _, _, question, _ in rows})
    texts.remove_unused(tx, [node for _, node, _ in asked])
    questions = {key: text for key, _, text in asked}
    return [_context(body, questions.get(question)) for _, body, question, _ in rows]


def _question(context: StatementContext) -> str:
    return context.labels.get("user_question", "")


def _body(context: StatementContext) -> bytes:
    """An empty question holds its place among the labels."""
    if (question := _question(context)) and clean(question) == question:
        context = msgspec.structs.replace(context, labels={**context.labels, "user_question": ""})
    compressor = _COMPRESSOR.copy()
    return _COMPRESSED + compressor.compress(encode(context)) + compressor.flush()


def _decoded(rows: list[Row]) -> dict[int, StatementContext]:
    return {key: _context(body, question) for key, body, question in rows}


def _context(body: bytes, question: str | None) -> StatementContext:
    """Raises ValueError for damaged data."""
    try:
        if body[:1] == _COMPRESSED:
            body = zlib.decompressobj(_WINDOW_BITS, _DICTIONARY).decompress(body[1:])
    except zlib.error as error:
        raise ValueError("a damaged context") from error
    context = decode_as(StatementContext, body)
    if question is None or _question(context):
        return context
    return msgspec.structs.replace(context, labels={**context.labels, "user_question": question})
