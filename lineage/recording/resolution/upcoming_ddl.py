"""DDL that a reading of the catalog may already show, although the recorder has not come to its commit."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

from lineage.model.names import TableName
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.session.overlay import Overlay

# Given an upstream's name: its DDL that is running or further on in the journal, as texts without comments.
DdlAhead = Callable[[str], Iterable[str]]

_CREATED = re.compile(r"create\b(.*?)(?:\(|\bas\b|\Z)", re.DOTALL)
_RUNS_CODE = re.compile(r"(?:do|call)\b")


class UpcomingDdl:
    """Of one upstream."""

    def __init__(self, upstream: str, ddl_ahead: DdlAhead) -> None:
        self.uncommitted: dict[str, Overlay] = {}  # by session key: those with DDL in an open transaction
        self._upstream = upstream
        self._ddl_ahead = ddl_ahead

    def touching(self, names: Collection[TableName], as_of: CatalogAsOf) -> set[TableName]:
        """Those of `names` that such DDL may change, directly or through a table beneath a view."""
        if not names:
            return set()
        texts = set(self._ddl_ahead(self._upstream))
        uncommitted = {write.name for overlay in self.uncommitted.values() for write in overlay.log}

        def is_touched(name: TableName) -> bool:
            return name in uncommitted or any(may_touch(ddl, name) for ddl in texts)

        return {name for name in names if any(map(is_touched, as_of.beneath(name)))}


def may_touch(ddl: str, name: TableName) -> bool:
    """Whether a statement may change `name`. It cannot be analysed before its turn, so only its words are looked at."""
    subject = _subject(ddl)
    if subject is None:
        return True
    return _mentions(subject, name.name) or (_mentions(subject, "schema") and _mentions(subject, name.schema))


@lru_cache(maxsize=4096)
def _subject(ddl: str) -> str | None:
    """The part of a statement that names what it changes; None for DO and CALL, which may change anything.

    `CREATE TABLE copy AS SELECT * FROM sales` only reads `sales`, so its subject ends at AS.
    """
    text = ddl.lstrip().lower().replace('""', '"')
    if _RUNS_CODE.match(text):
        return None
    return created[1] if (created := _CREATED.match(text)) else text


def _mentions(text: str, word: str) -> bool:
    word = word.lower()
    return bool(word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
