"""Running queries while two relays serve one port. A client's next poll may reach either, so both must know them."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Generic, TypeVar

import msgspec

from lineage.journal import Journal

logger = logging.getLogger(__name__)

Query = TypeVar("Query")

_FILE_NAME = re.compile(r"\w{1,200}", re.ASCII)


class SharedQueries(Generic[Query]):
    """One file for each query, beside the journal. A relay holds a query in memory only during the journal's turn.

    The next release reads these files, so a new field of a query needs a default.
    """

    def __init__(self, journal: Journal, upstream: str, queries: MutableMapping[str, Query], kind: type[Query]) -> None:
        self._journal = journal
        self._directory = journal.directory / "running" / upstream
        self._queries = queries
        self._kind = kind

    def forget(self) -> None:
        """Remove what relays that were killed have left. The recorder has ended those queries."""
        for path in self._directory.glob("*"):
            path.unlink()

    @contextmanager
    def held(self, query_id: str | None, *, for_good: bool = False) -> Iterator[None]:
        """Have one query in memory during the block, or all. Whatever is in memory afterwards goes to its file."""
        with self._journal.turn():
            loaded = dict(self._load(query_id))
            try:
                yield
            finally:
                for name in loaded if for_good else loaded.keys() - self._queries.keys():
                    (self._directory / name).unlink(missing_ok=True)
                if not for_good:
                    self._save(loaded)

    def _load(self, query_id: str | None) -> Iterator[tuple[str, bytes]]:
        names = [path.name for path in self._directory.glob("*")] if query_id is None else [query_id]
        for name in filter(_FILE_NAME.fullmatch, names):
            try:
                content = (self._directory / name).read_bytes()
                self._queries.setdefault(name, msgspec.json.decode(content, type=self._kind))
            except (OSError, msgspec.DecodeError):  # Most often it has ended, or was never ours.
                continue
            yield name, content

    def _save(self, loaded: dict[str, bytes]) -> None:
        draft = self._directory / "query.new"
        for name in list(filter(_FILE_NAME.fullmatch, self._queries)):
            try:
                if (content := msgspec.json.encode(self._queries[name])) != loaded.get(name):
                    self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                    draft.write_bytes(content)
                    draft.replace(self._directory / name)
                del self._queries[name]
            except OSError as error:  # It stays with this relay, and at worst its outcome is unknown.
                logger.warning("a running query cannot be shared with the other relay: %s", error.strerror)
