"""What the analysis says about one statement. Nothing here needs the parser."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lineage.model.catalog import BaseColumn, Change
from lineage.model.execution import Json, Kind


class ResultColumn(NamedTuple):
    """One column of the result, as the engine would describe it."""

    name: str | None  # the engine's own output name; None where it is not known
    origin: BaseColumn | None  # the column of a table or view that it plainly is


@dataclass(frozen=True, slots=True)
class Analysis:
    """The lineage of one statement, its effect on the catalog, and the result to expect from the engine."""

    public: Json
    changes: tuple[Change, ...] = ()
    result: tuple[ResultColumn, ...] | None = None  # None when there is no result, or its columns are not known

    @property
    def kind(self) -> Kind:
        kind: Kind = self.public["kind"]
        return kind

    def to_dict(self) -> Json:
        """The analysis as it appears in a record."""
        return self.public


def gap(code: str, detail: str) -> Json:
    """Something that is not known. `code` is for programs; `detail` names the thing and never quotes a literal."""
    return {"code": code, "detail": detail}


def empty(kind: Kind) -> Json:
    """The analysis of a statement that is known to read and write no table."""
    return {
        "upstream_tables": [],
        "column_lineage": [],
        "sources": [],
        "joins": [],
        "transformations": [],
        "views": [],
        "view_datasets": [],
        "target": None,
        "writes": [],
        "returning": [],
        "kind": kind,
        "coverage": "complete",
        "gaps": [],
    }


def opaque(gap_code: str, detail: str, kind: Kind = "other") -> Json:
    """The analysis of a statement of which nothing is known."""
    return empty(kind) | {"coverage": "opaque", "gaps": [gap(gap_code, detail)]}


def with_gap(analysis: Json, code: str, detail: str) -> Json:
    """A copy of an analysis with one more gap."""
    coverage = "opaque" if analysis["coverage"] == "opaque" else "partial"
    return analysis | {"coverage": coverage, "gaps": [*analysis["gaps"], gap(code, detail)]}


def upstream_of(write: Json, analysis: Json) -> list[str]:
    """The datasets that may feed one of a statement's writes."""
    datasets: list[str] | None = write.get("upstream_datasets")
    return [source["dataset"] for source in analysis.get("sources", ())] if datasets is None else datasets
