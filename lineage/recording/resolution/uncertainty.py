"""The gaps that say why the definitions behind a statement's lineage may not be those that the engine used."""

from __future__ import annotations

from collections.abc import Collection

from lineage.catalog.entries import CatalogKey, ObjectKey, object_key, setting_key
from lineage.model.analysis import Analysis
from lineage.model.catalog import Refetch
from lineage.model.lineage import Gap
from lineage.model.names import TableName, dotted
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.attempt import Attempt
from lineage.sqltext import NormalForm

_SOON = 2_000_000  # A change found this soon after a statement is taken to have come before it.
_ANYTHING = ObjectKey("", "", "anything", "unfollowed_ddl")  # after code such as EXECUTE in a DO block
_LOGIC = ObjectKey("", "", "logic", "unfollowed_ddl")  # after DDL such as DROP TYPE ... CASCADE, or ALTER ROLE
_UNFOLLOWED = Gap(
    "uncommitted_ddl", "an earlier statement of the transaction may have changed definitions in a way that was not seen"
)


def unavailable_gaps(attempt: Attempt, database: str) -> list[Gap]:
    catalog = attempt.as_of.catalog
    if catalog.knows_database(database) and attempt.fits:
        return []
    databases = sorted({database, *(name.database for name in attempt.analyzed.lookups)})
    failures = {name: why for name in databases if (why := catalog.failure(name))}
    details = [f"the catalog of {name} could not be read: {why}" for name, why in failures.items()]
    return [Gap("catalog_unavailable", detail) for detail in details]


def read_later_gaps(attempt: Attempt, uncertain: Collection[CatalogKey]) -> list[Gap]:
    """Of a name that was tried in several schemas, only the one that was found is listed."""
    existing = [name for name in uncertain if attempt.analyzed.lookups.get(name)] or uncertain
    listed = ", ".join(sorted(filter(None, set(map(_spelled, existing)))))
    detail = f"{listed} may have changed between the statement and the catalog's reading"
    return [Gap("catalog_read_later", detail)] if listed else []


def unfollowed_ddl_marks(form: NormalForm, analysis: Analysis) -> list[ObjectKey]:
    """Keys for the overlay, which note the changes that could not be replayed. No reading shows them yet."""
    lineage, refetched = analysis.lineage, [change.name for change in analysis.changes if isinstance(change, Refetch)]
    if form.has_do_body or lineage.routines or lineage.kind != "ddl" or lineage.coverage == "opaque":
        return [object_key("unfollowed_ddl", name) if name else _ANYTHING for name in refetched]
    return [_LOGIC] if None in refetched else []


def unfollowed_ddl_gaps(attempt: Attempt) -> list[Gap]:
    marks, lineage, lookups = attempt.as_of.overlay.entries, attempt.lineage, attempt.analyzed.lookups
    if not marks or lineage.kind == "catalog" or lineage.coverage == "opaque":
        return []
    if not (lineage.sources or lineage.writes or lineage.followed):
        return []
    tables = (name for name in lookups if isinstance(name, TableName))
    is_marked = _ANYTHING in marks or any(object_key("unfollowed_ddl", table) in marks for table in tables)
    rests_on_logic = lineage.followed or setting_key("role") in lookups
    return [_UNFOLLOWED] if is_marked or (_LOGIC in marks and rests_on_logic) else []


def was_read_long_after(name: CatalogKey, as_of: CatalogAsOf) -> bool:
    """A reading that only supplies the masked body of a replayed CREATE FUNCTION is no sign of another change."""
    version, reading = as_of.around(name)
    if version and version.entry and not version.is_reading and version.entry.lacks_texts:
        return False
    return reading is not None and reading.since - as_of.at > _SOON


def _spelled(key: CatalogKey) -> str:
    """Empty for a schema."""
    if not key.schema:
        return f"the role {key.name}" if key.name else "the database's casts or event triggers"
    return dotted(key.schema, key.name) if key.name else ""
