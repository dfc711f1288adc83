"""A file's text, and the refusal of a file that is something other than SQL."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from lineage.model.errors import BadParameter, nearest
from lineage.model.text import decode
from lineage.sqlfiles.values import Place, ScriptError, ScriptStatement
from lineage.sqltext.lexer import tokens_from

# The words that can start a statement, on either engine.
_FIRST_WORDS = frozenset(
    """abort alter analyse analyze begin call checkpoint close cluster comment commit copy create deallocate declare
    delete deny desc describe discard do drop end execute explain fetch grant import insert listen load lock merge move
    notify prepare reassign refresh reindex release reset revoke rollback savepoint security select set show start table
    truncate unlisten update use vacuum values with""".split()  # noqa: SIM905
)
_FIRST_WORD = re.compile(r"(?:[\s(]|--.*|/\*(?s:.*?)\*/)*+([A-Za-z]+)\b(?![,:])")
_NOT_TEXT = {
    b"PGDMP": "an archive of pg_dump; `pg_restore --file -` turns it into SQL",
    b"toc.dat\0": "an archive of pg_dump; `pg_restore --file -` turns it into SQL",
    b"\x1f\x8b": "compressed; unpack it first",
    b"PK\x03\x04": "a zip archive; unpack it first",
}
_TEMPLATE = re.compile(r"\{\{\s*(ref|source|config)\s*\(")
# pg_dump writes in the database's own encoding, and names it near the top.
_DECLARED_ENCODING = re.compile(rb"^SET client_encoding = '(LATIN\d|WIN\d{3,4})';", re.MULTILINE)


def text_of(content: bytes, name: str) -> str:
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise BadParameter(f"{name} is not a text file of SQL: it is {kind}")
    try:
        text = _as_declared(content) or decode(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ScriptError(Place(name, line), "this is not UTF-8 or UTF-16 text; save the file as UTF-8") from None
    if "\0" in text:
        raise BadParameter(f"{name} is not a text file of SQL")
    return text


def _as_declared(content: bytes) -> str | None:
    if declared := _DECLARED_ENCODING.search(content, 0, 4096):
        with suppress(LookupError):
            return content.decode(declared[1].decode().replace("WIN", "cp"))
    return None


def require_sql(statements: Sequence[ScriptStatement], name: str) -> None:
    """A script with one bad statement is SQL, and prose with one "Use ..." is not, so the majority decides."""
    own = [each for each in statements if not each.sql.startswith("\\")]
    others = [each for each in own if not starts_as_sql(each.sql)]
    if template := next((each for each in own if _is_template(each.sql)), None):
        raise ScriptError(template.place, "this is a dbt template; run `dbt compile`, and give target/compiled")
    if len(others) * 2 > len(own):
        found = " ".join(others[0].sql[:200].split())[:30]
        reason = f"this file is not SQL: expected a statement such as SELECT or CREATE, and found {found!r}"
        raise ScriptError(others[0].place, reason)


def starts_as_sql(text: str, position: int = 0) -> bool:
    first = _FIRST_WORD.match(text, position)
    word = first[1].lower() if first else ""
    return word in _FIRST_WORDS or nearest(word, _FIRST_WORDS, cutoff=0.8) is not None


def _is_template(sql: str) -> bool:
    """Jinja within a string or a comment is only text."""
    return bool(_TEMPLATE.search(sql)) and any(
        token.key == "{" and _TEMPLATE.match(sql, token.start) for token in tokens_from(sql, 0, "postgres")
    )
