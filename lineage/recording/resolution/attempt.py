"""One analysis of a statement against one choice of definitions, and how well the two fit."""

from __future__ import annotations

from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, ObjectKey
from lineage.model.catalog import Define
from lineage.model.execution import ResultCheck
from lineage.model.lineage import Lineage
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.caches import Analyzed
from lineage.session.replay import touched

_UNKNOWN_NAME = frozenset({"unknown_table", "unknown_column", "ambiguous_column"})


class Misfit(NamedTuple):
    """Of two attempts, the one with the lesser misfit is the better."""

    contradicts_engine: bool
    unknown_names: int


class Attempt(NamedTuple):
    as_of: CatalogAsOf
    analyzed: Analyzed
    check: ResultCheck
    uses_literals: bool

    @property
    def lineage(self) -> Lineage:
        return self.analyzed.shape.lineage

    @property
    def fits(self) -> bool:
        """Whether the statement gives no reason to think that the definitions are out of date."""
        return self.check != "mismatch" and not any(gap.code in _UNKNOWN_NAME for gap in self.lineage.gaps)

    @property
    def is_confirmed(self) -> bool:
        return self.fits and self.check == "matches" and not self.analyzed.analysis.changes

    @property
    def misfit(self) -> Misfit:
        """`unknown_columns` is often due to a function and not to the catalog, so it counts here but not in `fits`."""
        codes = [gap.code for gap in self.lineage.gaps]
        unknown = sum(code in _UNKNOWN_NAME or code == "unknown_columns" for code in codes)
        return Misfit(self.check == "mismatch", unknown)

    @property
    def uses_catalog(self) -> bool:
        lineage = self.lineage
        return bool(lineage.sources or lineage.gaps or lineage.target or lineage.followed or lineage.writes)

    @property
    def own_names(self) -> set[CatalogKey]:
        """The names that the statement itself creates or changes. A later reading shows them as it left them."""
        changes = self.analyzed.analysis.changes
        defined = {change.relation.name for change in changes if isinstance(change, Define)}
        return defined | {
            name for name in touched(changes) if isinstance(name, ObjectKey) or self.analyzed.lookups.get(name)
        }
