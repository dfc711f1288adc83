"""Ranks datasets for a question in plain words."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lineage.graph.words import Field, words_of
from lineage.model.execution import Json
from lineage.model.names import split_dotted
from lineage.store.graph import word_index, word_search
from lineage.store.graph.details import add_details
from lineage.store.graph.keys import key_of, type_at
from lineage.store.graph.reader import Reader
from lineage.store.graph.word_search import DeclaredText, Occurrence
from lineage_client.graph.graph import Direction, ends

_WEIGHTS = {Field.NAME: 3.0, Field.TAGS: 2.5, Field.COLUMNS: 2.0, Field.DESCRIPTION: 1.5, Field.QUESTIONS: 1.5}
_WORDS = 24  # of the question
_RANKED = 300  # the best matches, which authority and history then reorder
_QUESTIONS = 3
_COLUMNS = 100
_SELECTED = 20
_NEIGHBOURS = 10
_SIDES: dict[str, Direction] = {"upstream": "up", "downstream": "down"}


@dataclass(slots=True)
class Matches:
    """What a question's words found. Datasets are known by their keys."""

    scores: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    forms: set[str] = field(default_factory=set)  # the words of the index that matched
    reasons: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))


def match(reader: Reader, question: str) -> Matches:
    """Score each dataset by the question's words. A word counts by where it stands, and more if it is rare."""
    matches = Matches()
    asked = words_of(question)[:_WORDS]
    declared = word_search.in_declared(_declared_texts(reader), asked)
    for word in asked:
        forms = word_index.same_stem(reader.tx, word)
        matches.forms.update(forms)
        fields = word_search.strongest_fields(reader, forms)
        for found in declared[word]:
            fields[found.dataset] = max(fields.get(found.dataset, 0), found.field)
            matches.reasons[found.dataset].add(found.field.name.lower())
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
    add_details(reader, [nodes[key] for key in hits])
    occurrences = word_search.occurrences(reader, matches.forms, hits)
    for found in occurrences:
        matches.reasons[found.dataset].add(found.field.name.lower())
    questions, columns = _questions(reader, occurrences, hits), _matched_columns(reader, occurrences)
    results = [
        {"dataset": nodes[key]["name"], "score": scores[key], "matched": sorted(matches.reasons[key])}
        | {"questions": questions[key], "matched_columns": columns[key]}
        | _details(reader, nodes[key])
        for key in hits
    ]
    return {"results": results, "truncated": len(scores) > limit}


def _declared_texts(reader: Reader) -> Iterator[DeclaredText]:
    """The descriptions and tags of the datasets that the config file names."""
    for node, dataset in reader.nodes([f"dataset:{name}" for name in reader.settings.datasets]).items():
        yield DeclaredText(key_of(node), Field.DESCRIPTION, dataset["description"] or "")
        yield DeclaredText(key_of(node), Field.TAGS, " ".join(dataset["tags"]))


def _matched_columns(reader: Reader, occurrences: list[Occurrence]) -> defaultdict[int, list[str]]:
    """For each hit, the columns with a word in their name, comment or tags: those with the most words first."""
    counts = Counter((found.dataset, found.node) for found in occurrences if type_at(found.node) == "column")
    nodes = reader.at({column for _, column in counts})
    ranked = [(-count, nodes[key]["column"], hit) for (hit, key), count in counts.items() if key in nodes]
    columns = defaultdict(list)
    for _, column, hit in sorted(ranked):
        columns[hit].append(column)
    return columns


def _questions(reader: Reader, occurrences: list[Occurrence], hits: list[int]) -> dict[int, list[str]]:
    """Each hit's earlier questions that share the most words with this one."""
    asked: dict[int, Counter[int]] = {hit: Counter() for hit in hits}
    for found in occurrences:
        if found.field == Field.QUESTIONS:
            asked[found.dataset][found.node] += 1
    texts = {key: row.name for key, row in reader.rows({key for counts in asked.values() for key in counts}).items()}
    return {
        hit: [text for _, text in sorted((-counts[key], texts[key]) for key in counts if key in texts)[:_QUESTIONS]]
        for hit, counts in asked.items()
    }


def _details(reader: Reader, dataset: Json) -> Json:
    key = key_of(dataset["id"])
    row = reader.rows([key])[key]
    name_parts = split_dotted(dataset["name"])
    nodes = reader.at([column.node for column in reader.nodes_of([key], "column")]).values()
    columns = [column["column"] for column in nodes if dataset["historical"] or not column["historical"]]
    return {
        **{
            name: dataset[name]
            for name in ("description", "tags", "verdict", "verdict_reasons", "historical", "freshness", "authority")
        },
        **{name: dataset[name] for name in ("inherited_tags", "column_tags", "dropped") if name in dataset},
        "location": dict(zip(("upstream", "database", "schema", "table"), name_parts, strict=False)),
        "columns": columns[:_COLUMNS],
        "evidence": {"reads": row.reads, "writes": row.writes, "last_seen": dataset["last_seen"]},
        "lineage": _lineage(reader, dataset["id"]),
        "how_to_query": _how_to_query(name_parts[1:], columns[:_SELECTED]),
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
