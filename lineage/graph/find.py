"""Ranks datasets for a question in plain words."""

from __future__ import annotations

import math
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

from lineage.graph import words
from lineage.graph.ids import key_of
from lineage.graph.reader import Reader
from lineage.graph.words import Field
from lineage.model.execution import Json
from lineage.model.names import split_dotted
from lineage_client.graph.graph import Direction, ends

_WEIGHTS = {Field.NAME: 3.0, Field.TAGS: 2.5, Field.COLUMNS: 2.0, Field.DESCRIPTION: 1.5, Field.QUESTIONS: 1.5}
_WORDS = 24  # of the question
_RANKED = 300  # the best matches, which authority and history then reorder
_QUESTIONS = 3
_COLUMNS = 100
_SELECTED = 20
_NEIGHBOURS = 10
_SIDES: dict[str, Direction] = {"upstream": "up", "downstream": "down"}

_POSTINGS = "SELECT dataset, max(field) FROM graph_words n WHERE word IN ? AND {visible} GROUP BY dataset"
_REASONS = "SELECT dataset, field, node FROM graph_words n WHERE word IN ? AND dataset IN ? AND {visible}"


@dataclass(slots=True)
class Matches:
    """What a question's words found. Datasets are known by their keys."""

    scores: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    forms: set[str] = field(default_factory=set)  # the words of the index that matched
    reasons: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))


def match(reader: Reader, question: str) -> Matches:
    matches = Matches()
    terms = words.words_of(question)[:_WORDS]
    declared = _declared_matches(reader, terms)
    sql = _POSTINGS.format(visible=reader.visible.sql)
    for term in terms:
        forms = words.same_stem(reader.tx, term)
        matches.forms.update(forms)
        fields: dict[int, int] = dict(reader.tx.rows(sql, forms, *reader.visible.parameters))
        for dataset, where in declared[term]:
            fields[dataset] = max(fields.get(dataset, 0), where)
            matches.reasons[dataset].add(where.name.lower())
        rarity = 1 / (1 + math.log(len(fields) or 1))
        weights = {int(where): weight * rarity for where, weight in _WEIGHTS.items()}
        for dataset, strongest in fields.items():
            matches.scores[dataset] += weights[strongest]
    return matches


def rank(reader: Reader, matches: Matches, limit: int) -> Json:
    scores = {dataset: round(score, 3) for dataset, score in matches.scores.items()}
    best = sorted(scores, key=lambda dataset: (-scores[dataset], dataset))[: max(_RANKED, limit)]
    # A system of record must not be cut off by a crowd of equal scores.
    declared = [pattern.removesuffix("*").casefold() for pattern in reader.settings.authoritative]
    best += {key_of(node) for text in declared for node in reader.matching("dataset", text, _RANKED)} & scores.keys()
    nodes = reader.at(best)
    strong = max(scores.values(), default=0) / 2

    def order(key: int) -> tuple[bool, bool, float, str]:
        leads = nodes[key]["authority"] == "authoritative" and scores[key] >= strong
        return nodes[key]["historical"], not leads, -scores[key], nodes[key]["name"]

    hits = sorted(nodes, key=order)[:limit]
    questions = _explain(reader, matches, hits)
    results = [
        {"dataset": nodes[key]["name"], "score": scores[key], "matched": sorted(matches.reasons[key])}
        | {"questions": questions[key]}
        | _details(reader, nodes[key])
        for key in hits
    ]
    return {"results": results, "truncated": len(scores) > limit}


def _declared_matches(reader: Reader, terms: list[str]) -> dict[str, list[tuple[int, Field]]]:
    """The config file's descriptions and tags are not in the store, so they get a full-text index in memory."""
    found: dict[str, list[tuple[int, Field]]] = defaultdict(list)
    if not (visible := reader.nodes([f"dataset:{name}" for name in reader.settings.datasets])):
        return found
    texts = [
        (" ".join(words.words_of(text)), key_of(node), int(where))
        for node, dataset in visible.items()
        for where, text in ((Field.DESCRIPTION, dataset["description"] or ""), (Field.TAGS, " ".join(dataset["tags"])))
    ]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, dataset UNINDEXED, field UNINDEXED, tokenize=porter)"
        )
        index.executemany("INSERT INTO texts VALUES (?, ?, ?)", texts)
        for term in terms:
            rows = index.execute("SELECT dataset, field FROM texts WHERE texts MATCH ?", [f'"{term}"'])
            found[term] = [(dataset, Field(where)) for dataset, where in rows]
    return found


def _explain(reader: Reader, matches: Matches, hits: list[int]) -> dict[int, list[str]]:
    """Note where the words stood, and give each hit's earlier questions that share the most of them."""
    asked: dict[int, Counter[int]] = {hit: Counter() for hit in hits}
    sql = _REASONS.format(visible=reader.visible.sql)
    for dataset, where, node in reader.tx.rows(sql, list(matches.forms), hits, *reader.visible.parameters):
        matches.reasons[dataset].add(Field(where).name.lower())
        if where == Field.QUESTIONS:
            asked[dataset][node] += 1
    texts = {key: row.name for key, row in reader.rows({key for counts in asked.values() for key in counts}).items()}
    return {
        hit: [text for _, text in sorted((-counts[key], texts[key]) for key in counts if key in texts)[:_QUESTIONS]]
        for hit, counts in asked.items()
    }


def _details(reader: Reader, dataset: Json) -> Json:
    key = key_of(dataset["id"])
    row = reader.rows([key])[key]
    parts = split_dotted(dataset["name"])
    members = reader.at([column.node for column in reader.members([key], "column")]).values()
    columns = [column["column"] for column in members if dataset["historical"] or not column["historical"]]
    return {
        **{name: dataset[name] for name in ("description", "tags", "verdict", "historical", "freshness", "authority")},
        "location": dict(zip(("upstream", "database", "schema", "table"), parts, strict=False)),
        "columns": columns[:_COLUMNS],
        "evidence": {"reads": row.reads, "writes": row.writes, "last_seen": dataset["last_seen"]},
        "lineage": _lineage(reader, dataset["id"]),
        "how_to_query": _how_to_query(parts[1:], columns[:_SELECTED]),
    }


def _lineage(reader: Reader, dataset: str) -> Json:
    sides = {}
    for side, direction in _SIDES.items():
        derivations = [ends(edge, direction)[1] for edge in reader.edges([dataset], direction, "derivation", 50)]
        edges = reader.edges(derivations, direction, "dataset", 100)
        if direction == "up":
            edges += reader.edges([dataset], direction, "source", _NEIGHBOURS)
        sides[side] = sorted({ends(edge, direction)[1] for edge in edges} - {dataset})[:_NEIGHBOURS]
    return sides


def _how_to_query(table: list[str], columns: list[str]) -> str:
    """Both engines take a name of three parts, PostgreSQL as long as the first is the connection's database."""

    def quoted(names: list[str]) -> list[str]:
        return ['"' + name.replace('"', '""') + '"' for name in names]

    return f"SELECT {', '.join(quoted(columns)) or '*'} FROM {'.'.join(quoted(table))} LIMIT 100"
