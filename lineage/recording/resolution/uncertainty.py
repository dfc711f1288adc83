"""The gaps that say why the definitions behind a statement's lineage may not be those that the engine used."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, object_key, setting_key
from lineage.model.analysis import Analysis
from lineage.model.catalog import Refetch
from lineage.model.lineage import STALE, Gap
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
    unreadable = _listed(filter(catalog.is_unreadable, attempt.as_of.shared & attempt.analyzed.lookups.keys()))
    details = [f"the engine could not describe {unreadable}"] if unreadable else []
    if not (catalog.knows_database(database) and attempt.fits):
        databases = sorted({database, *(name.database for name in attempt.analyzed.lookups)})
        failures = {name: why for name in databases if (why := catalog.failure(name))}
        details += [f"the catalog of {name} could not be read: {why}" for name, why in failures.items()]
    return [Gap("catalog_unavailable", detail) for detail in details]


def stale_gaps(chosen: Attempt, first: Attempt) -> list[Gap]:
    """A definition is confirmed by a reading near the statement, or by one before and one after it that agree.

    So a recorder that lags by an hour still gives complete records, of all that nobody has changed elsewhere.
    """
    catalog, at = chosen.as_of.catalog, chosen.as_of.at
    if chosen.lineage.kind == "catalog" or chosen.lineage.coverage == "opaque":
        return []
    used = chosen.as_of.shared & chosen.analyzed.lookups.keys()
    if overdue := sorted({name.database for name in used if catalog.is_overdue(name, at)}):
        why = catalog.failure(overdue[0]) or "readings have used up their share of the time"
        return [Gap(STALE, f"the definitions are from an earlier reading of {overdue[0]}: {why}")]
    later = (chosen.as_of.read_later & used) - chosen.own_names
    if listed := _listed(name for name in later if _is_read_too_late(name, chosen, first)):
        return [Gap(STALE, f"no reading near the time of the statement confirms {listed}")]
    return []


def _is_read_too_late(name: CatalogKey, chosen: Attempt, first: Attempt) -> bool:
    """Of a name for which a later reading has answered. `first` is the attempt with the versions in force."""
    as_of = chosen.as_of
    version, reading = as_of.around(name)
    if reading is None or reading.entry is None:
        return False
    is_late = reading.since - as_of.at > as_of.catalog.max_age
    if name in first.as_of.read_later:  # Nothing earlier is known.
        return is_late and _has_hidden_lineage(reading.entry)
    if chosen.lineage == first.lineage or _was_replaced_by_itself(name, as_of):
        return False
    if chosen.misfit == first.misfit and version and version.is_reading:
        # Both fit. A change is taken to have come first only if the statement itself prompted the reading.
        return is_late or reading.while_behind
    return is_late and (chosen.misfit == first.misfit or _has_hidden_lineage(reading.entry))


def _has_hidden_lineage(entry: Entry) -> bool:
    """A statement that fits a plain table says where its values come from. One that fits a view or a body does not."""
    logic, is_view = entry.logic, entry.relation is not None and entry.relation.kind == "view" and entry.listed
    has_body = any(routine.extension is None for routine in entry.routines)
    return is_view or has_body or bool(logic.triggers or logic.rules or logic.policies)


def _was_replaced_by_itself(name: CatalogKey, as_of: CatalogAsOf) -> bool:
    """As by a CREATE OR REPLACE FUNCTION that each deployment repeats: the readings before and after it agree."""
    earlier = [each.entry for each in as_of.catalog.history.versions(name) if each.is_reading and each.since < as_of.at]
    reading = as_of.around(name).next_reading
    return bool(earlier and reading and earlier[-1] == reading.entry)


def read_later_gaps(attempt: Attempt, uncertain: Collection[CatalogKey]) -> list[Gap]:
    """Of a name that was tried in several schemas, only the one that was found is listed."""
    existing = [name for name in uncertain if attempt.analyzed.lookups.get(name)] or uncertain
    listed = _listed(existing)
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


def _listed(keys: Iterable[CatalogKey]) -> str:
    return ", ".join(sorted(filter(None, set(map(_spelled, keys)))))


def _spelled(key: CatalogKey) -> str:
    """Empty for a schema."""
    if not key.schema:
        return f"the role {key.name}" if key.name else "the database's casts or event triggers"
    return dotted(key.schema, key.name) if key.name else ""
