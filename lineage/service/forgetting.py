"""Erases one person from one tenant's lineage, and says what it could not reach."""

from __future__ import annotations

from collections.abc import Iterator

from lineage.database import StoreError
from lineage.model import clock
from lineage.model.errors import Forbidden, bad_parameter
from lineage.model.execution import Json, Viewer
from lineage.model.lineage import Gap
from lineage.store import Store
from lineage.store.erasure import scope
from lineage.store.erasure.eraser import Eraser

_ALWAYS = (
    Gap("backups", "Backups and other copies of the store."),
    Gap("exports", "Events, spans and replies that have already left the gateway."),
    Gap("engines", "The databases' own rows and logs, with the values that row stamps keep there."),
    Gap("unlabelled", "Statements that were sent without this user id, unless for the same answer."),
)
_SERVER = Gap(
    "store_server", "The write-ahead log, its archive and the old statistics of the store's PostgreSQL server."
)
_JOURNALS = Gap("other_journals", "Another gateway's journal, until it is recorded. Its statements are erased then.")


def forget(store: Store, tenant: str, user_id: str, pending: int, *, compact: bool) -> Json:
    """The `pending` statements, which the recorder has yet to record, are erased on their way in and not counted."""
    eraser = Eraser(store.database, tenant, user_id)
    eraser.mark(clock.now())
    erased = eraser.erase(clock.now())
    unknown = [] if erased.is_known else [f"No recorded statement of the tenant {tenant} has this user id."]
    return {
        "statements": erased.statements,
        "tenant_id": tenant,
        "questions_kept": erased.questions_kept,
        "pending": pending,
        "not_reached": [gap.to_dict() for gap in (*_compacted(eraser, compact), *_not_reached(store, pending))],
        "warnings": unknown,
    }


def checked_user_id(given: str) -> str:
    if not (user_id := given.strip()):
        raise bad_parameter("user_id", "required")
    return user_id


def tenant_to_change(store: Store, viewer: Viewer, user_id: str, sole_tenant: str | None) -> str:
    """Never the shared tenant for another's token, and never several: their `u7` are different people."""
    if viewer.tenants is not None:
        return viewer.tenant
    with store.database.read() as tx:
        tenants = scope.tenants_of(tx, user_id) or [*filter(None, [sole_tenant])]
    if len(tenants) != 1:
        found = f"This user id is in the tenants {', '.join(tenants)}" if tenants else "No tenant has this user id"
        raise Forbidden(f"{found}. Choose one tenant, by its token or with --tenant.")
    return tenants[0]


def _compacted(eraser: Eraser, wanted: bool) -> Iterator[Gap]:
    cause = "it was not compacted"
    try:
        if wanted:
            eraser.compact()
            return
    except StoreError as error:
        cause = str(error)
    yield Gap("free_space", f"Erased text may still lie in the store's files ({cause}). Forget again to remove it.")


def _not_reached(store: Store, pending: int) -> Iterator[Gap]:
    if pending:
        yield Gap("journal", "This gateway's journal has a backlog. Its statements are erased as they are recorded.")
    yield from (_JOURNALS, _SERVER) if store.database.engine == "postgres" else ()
    yield from _ALWAYS
