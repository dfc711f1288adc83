"""The setting under which the resolver takes views as tables, and does not look into them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lineage.analysis.findings import Findings
from lineage.model.catalog import Relation
from lineage.model.names import TableName


@dataclass(slots=True, eq=False)
class ClosedViews:
    is_closed: Callable[[TableName], bool]
    # A catalog may lack the names or types of a view's columns. The view is then opened once, with these findings.
    scratch: Findings
    met: dict[TableName, Relation] = field(default_factory=dict)  # the closed views and temporary tables found so far

    def closes(self, relation: Relation) -> bool:
        if relation.kind != "view" or not self.is_closed(relation.name):
            return False
        self.met[relation.name] = relation
        return True

    def shown(self, relation: Relation) -> Relation:
        """A temporary table that was filled from a view has that view's columns as the origins of its own."""
        contents = relation.contents
        if contents is None or contents.direct is None:
            return relation
        self.met[relation.name] = relation
        origins = {name: origin for name, origin in contents.direct.origins.items() if name in contents.origins}
        return replace(relation, contents=replace(contents.direct, origins=origins, is_empty=contents.is_empty))
