"""What the graph keeps of statements and definitions whose lineage is incomplete: reasons, and blind spots."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lineage.database import ident
from lineage.graph.rows import VERDICTS
from lineage.model import dbt
from lineage.model.execution import Shape, StatementContext
from lineage.model.lineage import STALE, Gap, Lineage
from lineage.model.names import split_dotted

_DO = re.compile(r"do\b", re.IGNORECASE)
ANY_DATABASE = 0  # the scope of a Trino statement, which may name any catalog
MISMATCH = Gap("mismatch", "the engine described the result differently from the analysis")

# These leave the lineage of the tables that a statement names in doubt, but hide no other table. Any other gap may:
# a function that cannot be read could use every table of its database.
_ABOUT_NAMED_TABLES = frozenset(
    (
        *("unknown_column", "unknown_columns", "ambiguous_column", "conditional"),
        *("time_travel", "metadata_values", "unrefreshed_view"),
        *("catalog_read_later", STALE, MISMATCH.code),
    )
)


class Shortfall(NamedTuple):
    """The gaps of one statement or definition, and the verdict that they give."""

    verdict: int  # a position in VERDICTS
    gaps: list[Gap]


def shortfall(lineages: Collection[Lineage], *, mismatch: bool = False) -> Shortfall | None:
    gaps = list(dict.fromkeys(gap for lineage in lineages for gap in lineage.gaps))
    if mismatch:
        return Shortfall(VERDICTS.index("mismatch"), [MISMATCH, *gaps])
    return Shortfall(max(VERDICTS.index(lineage.coverage) for lineage in lineages), gaps) if gaps else None


def identifying_text(shape: Shape) -> str:
    """The text that tells a statement from others. Every DO block is shown as `DO ?`, so its fingerprint must."""
    return shape.fingerprint if _DO.match(shape.masked) else dbt.model_name(shape.masked)


def statement_key(context: StatementContext, shape: Shape) -> int:
    """The same for a text whatever its analysis found, so that a run without gaps can clear those of an earlier run."""
    return ident("statement", context.upstream, context.database or "", identifying_text(shape))


def scope_of_statement(context: StatementContext) -> int:
    """The database whose tables the statement can have used."""
    return ident(context.upstream, context.database or "") if context.dialect == "postgres" else ANY_DATABASE


def scope_of_name(name: str) -> int:
    """The database of a dataset or a routine."""
    return ident(*split_dotted(name)[:2])


def hiding(gaps: Iterable[Gap], *, names_a_reached_table: bool) -> list[Gap]:
    """Those of a statement's gaps behind which there may be something that belongs in an impact."""
    return [gap for gap in gaps if names_a_reached_table or gap.code not in _ABOUT_NAMED_TABLES]
