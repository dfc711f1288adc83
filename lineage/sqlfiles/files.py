"""Finds the scripts among files and folders, and opens those that they include."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lineage.model.errors import BadParameter
from lineage.model.names import Dialect
from lineage.sqlfiles.psql import ScriptReader, Session
from lineage.sqlfiles.recognition import require_sql, text_of
from lineage.sqlfiles.values import Place, ScriptError, ScriptStatement
from lineage.sqlfiles.variables import Variables

_SUFFIXES = (".sql", ".psql", ".pgsql", ".ddl")
# The ways back of golang-migrate and sqlx, of Diesel, and of Flyway.
_DOWN = re.compile(r"(?i:(^|\.)down\.\w+$)|^U[\d._]+__")
_MAYBE_DOWN = re.compile(r"(?<=[_-])down(?=\.\w+$)", re.IGNORECASE)
_DEEPEST_INCLUDE = 32
_MOST_INCLUDES = 100_000


def read_files(
    paths: Iterable[str],
    dialect: Dialect = "postgres",
    variables: Mapping[str, str] | None = None,
    *,
    skip_down: bool = False,
) -> Iterator[ScriptStatement]:
    """The statements of files, folders and `-`, as one psql session would send them. Raises BadParameter.

    What undoes a migration is left out of a folder: such files, and such sections of a file. With `skip_down`, those
    sections are also left out of a file that is named itself.
    """
    reader = _FileReader(Session(dialect, Variables(variables or {}), skip_down))
    for path in paths:
        if path == "-":
            yield from reader.read_bytes(sys.stdin.buffer.read(), "standard input")
        elif os.path.isdir(path):
            yield from reader.read_folder(Path(path))
        else:
            yield from reader.read(Path(path))


def read_content(content: bytes, name: str, dialect: Dialect) -> Iterator[ScriptStatement]:
    """As `read_files`, for a file that has been read already, since a pipe can be read only once."""
    return _FileReader(Session(dialect, Variables({}), skips_down=True)).read_bytes(content, name)


class _FileReader:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._open: list[Path] = []
        self._included: list[Path] = []
        session.include = self._include

    def read_folder(self, folder: Path) -> Iterator[ScriptStatement]:
        found = [path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file()]
        shown = [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
        wanted = [path for path in shown if not _is_way_back(path)]
        if not wanted and (folder / "toc.dat").exists():
            raise BadParameter(f"the folder {folder} is an archive of pg_dump; `pg_restore --file -` turns it into SQL")
        if not wanted:
            raise BadParameter(f"the folder {folder} holds no file that ends in {', '.join(_SUFFIXES)}")
        skipped_down, self._session.skips_down = self._session.skips_down, True
        for path in sorted(sorted(wanted), key=_natural_order):
            if path.resolve() not in self._included:
                yield from self.read(path)
        self._session.skips_down = skipped_down

    def read(self, path: Path) -> Iterator[ScriptStatement]:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise BadParameter(f"cannot read {path}: {error.strerror}") from None
        self._open.append(path.resolve())
        yield from self.read_bytes(content, str(path))
        self._open.pop()

    def read_bytes(self, content: bytes, name: str) -> Iterator[ScriptStatement]:
        statements = list(ScriptReader(text_of(content, name), name, self._session).statements())
        require_sql([each for each in statements if each.place.file == name], name)
        return (each._replace(outermost_file=name) for each in statements)

    def _include(self, place: Place, name: str, is_relative: bool) -> Iterator[ScriptStatement]:
        """psql looks for the file of `\\i` where it was started. That is often the script's folder, so try that too."""
        beside = Path(place.file).parent / name
        path = next(filter(os.path.isfile, [beside] if is_relative else [Path(name), beside]), None)
        if path is None:
            raise ScriptError(place, f"there is no file {name} to include")
        if path.resolve() in self._open:
            raise ScriptError(place, f"{name} includes itself")
        if len(self._open) > _DEEPEST_INCLUDE or len(self._included) >= _MOST_INCLUDES:
            raise ScriptError(place, "files include each other too deeply or too often")
        self._included.append(path.resolve())
        return self.read(path)


def _is_way_back(path: Path) -> bool:
    """`7_add_drill_down.sql` is a migration like any other, unless there is a `7_add_drill_up.sql`."""
    way_up = path.with_name(_MAYBE_DOWN.sub("up", path.name))
    return bool(_DOWN.search(path.name)) or (way_up != path and way_up.exists())


def _natural_order(path: Path) -> list[list[tuple[int, int, str]]]:
    """`V2__a` comes before `V2.1__b`, and that before `V10__c`. Flyway runs a repeatable `R__view` after them all."""
    *folders, name = path.with_suffix("").parts
    parts = map(str.casefold, (*folders, re.sub("^R__", "z", name)))
    return [[*map(_rank, re.findall(r"__|\d+|[^\W\d_]+", part))] for part in parts]


def _rank(piece: str) -> tuple[int, int, str]:
    return (1, int(piece), "") if piece.isdecimal() else (0 if piece == "__" else 2, 0, piece)
