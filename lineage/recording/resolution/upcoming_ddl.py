"""DDL that a reading of the catalog may already show, although the recorder has not come to its commit."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from lineage.catalog.entries import CatalogKey, ObjectKey
from lineage.catalog.history import History
from lineage.model.caching import cache_within
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.session.overlay import Overlay

# Given an upstream's name: its DDL that is running or further on in the journal, as texts without comments.
DdlAhead = Callable[[str], Iterable[str]]

_CREATED = re.compile(r"create\b(?!(?: or replace)? rule\b)(.*?)(?:\(|\bas\b|\Z)", re.DOTALL)
_REFERRED_TO = re.compile(r"\breferences\s[^(,)]*|\binherits\s*\([^)]*")
_CODE = re.compile(r'do\b|call\s(?:[^(]*\.)?\s*"?(?P<procedure>[^(."]*?)"?\s*\(')
_DEFINES = re.compile(r"\b(?:create|alter|drop|grant|revoke)\b")
_HIDES_CODE = re.compile(r"\bcall\b|\bexecute\b(?!\s+(?:function|procedure)\b)|^do '")
# DDL on one of these can remove or move objects of any kind without naming them.
_FAR_REACHING = re.compile(r"^(?:create|alter|drop) extension\b|^drop\b.*\b(?:cascade|owned)\b", re.DOTALL)
# Words of which DDL on each kind of object has at least one.
_WORDS_OF_KIND = {
    "routine": ("function", "procedure", "routine", "aggregate", "schema"),
    "operator": ("operator", "schema"),
    "domain": ("domain", "type", "schema"),
    "role": ("role", "user", "group", "grant", "revoke"),
    "database": ("cast", "event"),
}


class UpcomingDdl:
    """Of one upstream. Such DDL cannot be analysed before its turn, so only its words are looked at."""

    def __init__(self, upstream: str, ddl_ahead: DdlAhead) -> None:
        self.uncommitted: dict[str, Overlay] = {}  # by session key: those with DDL in an open transaction
        self._upstream = upstream
        self._ddl_ahead = ddl_ahead

    def touching(self, names: Collection[CatalogKey], as_of: CatalogAsOf, *, by_name: bool = False) -> set[CatalogKey]:
        """Those of `names` that such DDL may change, directly or through a table beneath a view.

        With `by_name`, code whose statements cannot be seen does not count.
        """
        if not names:
            return set()
        texts = [_Text.of(ddl, as_of.catalog.history) for ddl in set(self._ddl_ahead(self._upstream))]
        uncommitted = {write.name for overlay in self.uncommitted.values() for write in overlay.log}

        def is_touched(name: CatalogKey) -> bool:
            return name in uncommitted or any(text.may_touch(name, by_name=by_name) for text in texts)

        return {name for name in names if any(map(is_touched, as_of.beneath(name)))}


class _Text(NamedTuple):
    """An upcoming statement or, for DO and CALL, the code that it runs."""

    ddl: str  # empty for code that holds none
    hides_code: bool = False  # It runs statements that cannot be seen from here.
    hides_ddl: bool = False  # And there is a sign that they are DDL.

    @classmethod
    def of(cls, statement: str, history: History) -> _Text:
        if (code := _CODE.match(statement.lstrip().lower())) is None:
            return cls(statement)
        bodies = [code.string] if code["procedure"] is None else _bodies(code["procedure"], history)
        body = " ".join(bodies).lower()
        hides_code, defines = not bodies or bool(_HIDES_CODE.search(body)), bool(_DEFINES.search(body))
        # The strings of a DO block are masked, so DDL in them would not show.
        return cls(f"; {body}" if defines else "", hides_code, hides_code and (defines or code["procedure"] is None))

    def may_touch(self, name: CatalogKey, *, by_name: bool) -> bool:
        # Many procedures build queries, and next to none builds a function. Otherwise a backlog of calls could never
        # be given the body of a procedure that was created just before them.
        if not by_name and (self.hides_ddl if isinstance(name, ObjectKey) else self.hides_code):
            return True
        return may_touch(self.ddl, name)


def _bodies(procedure: str, history: History) -> list[str]:
    """Every known body of the procedures with this name, in any schema."""
    keys = (key for key in history.names() if isinstance(key, ObjectKey) and key.name.lower() == procedure)
    entries = (version.entry for key in keys for version in history.versions(key) if version.entry)
    return [routine.body for entry in entries for routine in entry.routines if routine.body]


def may_touch(ddl: str, name: CatalogKey) -> bool:
    """Whether the words of a statement allow that it changes `name`."""
    subject = _subject(ddl)
    if subject is None:
        return True
    if isinstance(name, ObjectKey):
        if _FAR_REACHING.match(subject):
            return True
        if not any(_mentions(subject, word) for word in _WORDS_OF_KIND.get(name.kind, ())):
            return False
        if name.kind == "database":
            return True
    return _mentions(subject, name.name) or (_mentions(subject, "schema") and _mentions(subject, name.schema))


@cache_within(1, lambda ddl: 2 * len(ddl))
def _subject(ddl: str) -> str | None:
    """The parts of a statement that name what it changes; None for DO and CALL, which may change anything.

    `CREATE TABLE copy AS SELECT * FROM sales` only reads `sales`, so its subject ends at AS. A table that is referred
    to or inherited from does change, and the function that a trigger runs does not.
    """
    text = ddl.lstrip().lower().replace('""', '"')
    if _CODE.match(text):
        return None
    if (created := _CREATED.match(text)) is None:
        return text
    return " ".join(
        ["create" + re.split(r"\bexecute (?:function|procedure)\b", created[1])[0], *_REFERRED_TO.findall(text)]
    )


def _mentions(text: str, word: str) -> bool:
    word = word.lower()
    return bool(word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
