"""Finds the texts that hold a substring, without reading the others. Both engines do it alike, with no extension.

Texts are numbered within their node's type. 16 in a row are a block, and 256 blocks a segment. A full segment is
indexed in one go, away from the recording: for each gram, which is one to three letters of a word, a bitmap says which
of its blocks have that. A search reads the blocks that have all of its grams, and the segments that have no index yet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import islice
from operator import and_

from lineage.database import Transaction, clean
from lineage.store.graph.keys import TYPE_NUMBERS

TYPE_SHIFT = 40  # The bits of an id above these are its type's number.
# A row `t` of `texts`, case-folded. Both engines' `lower` leaves all but ASCII alone.
FOLDED = "coalesce(nullif(t.folded, ''), lower(t.text))"
POSITION = {"sqlite": "instr", "postgres": "strpos"}

_BLOCK, _BLOCKS = 16, 256
_SEGMENT = _BLOCK * _BLOCKS
_MOST_GRAMS = 16
_IDS_A_STEP = 2048


def new_ids(tx: Transaction, node_type: str, count: int) -> range:
    """The caller holds the writers' lock."""
    first, last = _segments_of(node_type)
    sql = "SELECT id + used FROM text_segments WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1"
    start = tx.value(sql, first, last) or first
    end = start + count
    touched = range(start - start % _SEGMENT, end, _SEGMENT)
    sql = "INSERT INTO text_segments VALUES (?, ?, 0) ON CONFLICT (id) DO UPDATE SET used = excluded.used"
    tx.many(sql, [(segment, min(end - segment, _SEGMENT)) for segment in touched])
    return range(start, end)


def _segments_of(node_type: str) -> tuple[int, int]:
    """A segment's id is that of its first text. None is 0, which a context has for no question."""
    first = TYPE_NUMBERS[node_type] << TYPE_SHIFT
    return first + _SEGMENT, first + (1 << TYPE_SHIFT) - 1


def next_to_build(tx: Transaction) -> int | None:
    """A full segment that has no index."""
    segment: int | None = tx.value("SELECT id FROM text_segments WHERE used = ? AND indexed = 0 LIMIT 1", _SEGMENT)
    return segment


def build_one(tx: Transaction) -> bool:
    """False if there was nothing to do."""
    segment = next_to_build(tx)
    if segment is None:
        return False
    texts = tx.rows(f"SELECT id, {FOLDED} FROM texts t WHERE id BETWEEN ? AND ?", segment, segment + _SEGMENT - 1)
    blocks = defaultdict(list)
    for key, text in texts:
        blocks[(key - segment) // _BLOCK].append(text)
    rows = [(segment, gram, bits.to_bytes(_BLOCKS // 8)) for gram, bits in sorted(_bitmaps(blocks).items())]
    tx.load("text_grams", ("segment", "gram", "blocks"), rows)
    tx.run("UPDATE text_segments SET indexed = ? WHERE id = ?", len(texts), segment)
    tx.run("DELETE FROM text_segments WHERE id = ? AND indexed = 0", segment)
    return True


def _bitmaps(blocks: dict[int, list[str]]) -> dict[str, int]:
    """Words repeat far more than texts do, and short grams more than long ones, so each is taken apart only once."""
    words: dict[str, int] = defaultdict(int)
    for block, texts in blocks.items():
        bit = 1 << block
        for word in set(_words(" ".join(texts))):
            words[word] |= bit
    grams: dict[str, int] = defaultdict(int)
    for word, bits in words.items():
        for gram in _longest_grams(word):
            grams[gram] |= bits
    for gram, bits in list(grams.items()):
        for part in {*gram, gram[:2], gram[-2:]}:
            grams[part] |= bits
    return grams


def _words(text: str) -> list[str]:
    return text.replace(".", " ").split()


def _longest_grams(word: str) -> list[str]:
    return [word[start : start + 3] for start in range(max(len(word) - 2, 1))]


def note_removal(tx: Transaction, ids: Collection[int]) -> None:
    """A segment is indexed anew once half of its texts have gone, so the index shrinks with the table."""
    _drop(tx, {key - key % _SEGMENT for key in ids}, "2 * {} <= indexed")


def forget_removed(tx: Transaction) -> None:
    """Leave no gram of a question that has been removed."""
    segments = tx.column("SELECT id FROM text_segments WHERE id BETWEEN ? AND ?", *_segments_of("question"))
    _drop(tx, segments, "{} < indexed")


def _drop(tx: Transaction, segments: Collection[int], condition: str) -> None:
    """The condition is on the number of texts that a segment still has."""
    held = f"(SELECT count(*) FROM texts t WHERE t.id BETWEEN text_segments.id AND text_segments.id + {_SEGMENT - 1})"
    sql = (
        f"UPDATE text_segments SET indexed = 0 WHERE id IN ? AND indexed > 0 AND {condition.format(held)} RETURNING id"
    )
    if segments and (dropped := tx.column(sql, list(segments))):
        tx.run("DELETE FROM text_grams WHERE segment IN ?", dropped)


def holding(tx: Transaction) -> str:
    """A condition on a row `t` of `texts`, whose parameter is folded. As in a node's `folded`, a name ends in \\n."""
    return f"{POSITION[tx.engine]}({FOLDED} || '\n', ?) > 0"


def find(tx: Transaction, node_type: str, text: str, tenants: Collection[str] | None, most: int) -> list[int] | None:
    """The ids of the texts that hold `text`, which is folded. None if there are more than `most`."""
    own, listed = ("", []) if tenants is None else ("AND tenant IN ?", [[*tenants, ""]])
    found: list[int] = []
    for where, parameters in _candidates(tx, node_type, clean(text)):
        sql = f"SELECT id FROM texts t WHERE {where} AND {holding(tx)} {own} LIMIT ?"
        found += tx.column(sql, *parameters, text, *listed, most + 1)
        if len(found) > most:
            return None
    return found


def _candidates(tx: Transaction, node_type: str, text: str) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Conditions on `id`, with their parameters."""
    segments = tx.mapping("SELECT id, indexed FROM text_segments WHERE id BETWEEN ? AND ?", *_segments_of(node_type))
    grams = sorted({gram for word in _words(text) for gram in _longest_grams(word)})
    grams = grams[:: len(grams) // _MOST_GRAMS + 1]
    indexed = {segment for segment, count in segments.items() if count and grams}
    for segment in segments.keys() - indexed:
        yield "id BETWEEN ? AND ?", (segment, segment + _SEGMENT - 1)
    ids = (key for start in _blocks_having(tx, indexed, grams) for key in range(start, start + _BLOCK))
    while some := list(islice(ids, _IDS_A_STEP)):
        yield "id IN ?", (some,)


def _blocks_having(tx: Transaction, segments: set[int], grams: list[str]) -> Iterator[int]:
    """The id with which each begins."""
    bitmaps = defaultdict(list)
    sql = "SELECT segment, blocks FROM text_grams WHERE segment IN ? AND gram IN ?"
    for segment, blocks in tx.rows(sql, segments, grams) if segments else ():
        bitmaps[segment].append(int.from_bytes(blocks))
    for segment, each in bitmaps.items():
        bits = reduce(and_, each) if len(each) == len(grams) else 0
        yield from (segment + block * _BLOCK for block in range(bits.bit_length()) if bits >> block & 1)
