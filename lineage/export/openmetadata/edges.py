"""Merges an edge with what OpenMetadata holds. Its PUT replaces everything, so nothing that is there is dropped."""

from __future__ import annotations

from copy import deepcopy

from lineage.model.execution import Json


def merged(existing: Json | None, ours: Json) -> Json:
    """`existing`, with the columns and fields that only `ours` has."""
    # An edge with no source is a manual one, and stays so.
    details: Json = {"source": "QueryLineage"} if existing is None else deepcopy(existing)
    for name, value in ours.items():
        if name == "columnsLineage":
            details[name] = _merged_columns(details.get(name) or [], value)
        elif not details.get(name):
            details[name] = value
    return details


def _merged_columns(mappings: list[Json], ours: list[Json]) -> list[Json]:
    for new in ours:
        same_target = [each for each in mappings if each.get("toColumn") == new["toColumn"]]
        known = {column for each in same_target for column in each.get("fromColumns") or ()}
        added = [column for column in new["fromColumns"] if column not in known]
        if not same_target:
            mappings.append(deepcopy(new))
        elif added:
            same_target[0]["fromColumns"] = [*(same_target[0].get("fromColumns") or ()), *added]
    return mappings
