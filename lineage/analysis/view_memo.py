"""Keeps the lineage of each view's own query, which every new statement over that view would work out again.

As in every cache, a result is used again only if each question that its analysis put to the catalog gets the same
answer. They are put again through the same catalog, so that one which takes note of its questions misses none.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

from lineage.analysis.closed_views import ClosedViews
from lineage.analysis.environment import Environment
from lineage.model.catalog import CatalogLookup, Relation
from lineage.model.lineage import Lineage
from lineage.model.names import TableName

_MOST_KEPT = 256
_MOST_COLUMNS = 200


class _Question(NamedTuple):
    method: str
    arguments: tuple[Hashable, ...]


class _Noting:
    """Stands in for a catalog, with whichever lookups that has."""

    def __init__(self, definitions: CatalogLookup | None) -> None:
        self.answers: dict[_Question, object] = {}
        self._definitions = definitions

    def __getattr__(self, method: str) -> Callable[..., Any]:
        lookup = getattr(self._definitions, method)

        def ask(*arguments: Hashable) -> object:
            answer = self.answers[_Question(method, arguments)] = lookup(*arguments)
            return answer

        return ask


class _Kept(NamedTuple):
    lineage: Lineage
    met: Mapping[TableName, Relation]  # the views directly beneath
    answers: Mapping[_Question, object]

    def holds_in(self, definitions: CatalogLookup) -> bool:
        """By identity, since two relations with their columns in another order compare as equal."""
        return all(
            hasattr(definitions, method) and getattr(definitions, method)(*arguments) is answer
            for (method, arguments), answer in self.answers.items()
        )


_kept: dict[Hashable, _Kept] = {}


def view_lineage(
    dataset: str, environment: Environment, views: ClosedViews, analyze: Callable[[Environment], Lineage]
) -> Lineage:
    """What `analyze` gives for the view with this name. The views that it meets are added to `views`."""
    if (definitions := environment.definitions) is None:
        return analyze(replace(environment, closed_views=views))
    key = (dataset, environment.dialect, environment.database, environment.search_path, environment.has_literals)
    kept = _kept.get(key)
    if kept is None or not kept.holds_in(definitions):
        noting, own = _Noting(definitions), replace(views, met={})
        lineage = analyze(replace(environment, definitions=cast(CatalogLookup, noting), closed_views=own))
        kept = _Kept(lineage, own.met, noting.answers)
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        if not lineage.gaps and len(lineage.column_lineage) <= _MOST_COLUMNS:  # A gap may be due to a deadline.
            _kept[key] = kept
    views.met.update(kept.met)
    return kept.lineage
