"""An upstream's history, kept up to date by asking its engine.

The two classes here separate knowing from asking. Name resolution is given only `KnownCatalog`, whose methods answer
from memory. The methods that `LiveCatalog` adds may wait for the engine, and only the fetch loop calls them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from lineage.catalog.entries import CatalogKey
from lineage.catalog.history import History
from lineage.catalog.pacing import Pacer
from lineage.catalog.settings import AnalysisSettings
from lineage.model.upstream import Upstream


class KnownCatalog(ABC):
    """What has been learned of an upstream so far. No method does I/O."""

    max_age: int  # how far from a statement a reading may be, and still confirm its definitions

    def __init__(self, upstream: Upstream, history: History) -> None:
        self.upstream = upstream
        self.history = history

    @abstractmethod
    def knows_database(self, database: str) -> bool:
        """False if the database is listed as a whole, and no reading of it has succeeded yet."""

    @abstractmethod
    def is_known_absent(self, name: CatalogKey, at: int) -> bool:
        """Whether a name with no version at `at` did not exist then, since an earlier reading would have listed it."""

    @abstractmethod
    def is_unread(self, name: CatalogKey) -> bool:
        """Whether the engine has to be asked about this very name, and never has been."""

    @abstractmethod
    def trusted_until(self, database: str, names: Collection[CatalogKey]) -> int:
        """The time before which no statement on these names would make `LiveCatalog.refresh` ask the engine."""

    @abstractmethod
    def is_overdue(self, name: CatalogKey, at: int) -> bool:
        """Whether the name is known only from a time too long before `at`, with no reading since."""

    @abstractmethod
    def failure(self, database: str) -> str | None:
        """Why the database cannot be read, while it cannot."""

    def is_unreadable(self, name: CatalogKey) -> bool:
        """Whether the engine has this table, and failed to describe it when it was last asked."""
        return False

    def default_search_path(self, database: str, login: str) -> tuple[str, ...]:
        """As the last reading found it."""
        return ()

    def searched(self, database: str, path: Iterable[str], role: str) -> tuple[str, ...]:
        """The schemas of a search path that are really searched."""
        return tuple(path)

    def partly_read(self) -> Collection[str]:
        """The large databases of which further readings will bring more."""
        return ()


class LiveCatalog(KnownCatalog):
    """Reads the engine's catalog into the history. No wait is longer than `catalog_wait_seconds`."""

    def __init__(self, upstream: Upstream, history: History, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        super().__init__(upstream, history)
        self._refresh_interval = int(settings.catalog_refresh_seconds * 1e6)
        self._wait_seconds = settings.catalog_wait_seconds
        self._metrics = metrics

    def warm(self) -> None:
        """Read what is worth having before the first client comes."""

    def resume(self, database: str) -> None:
        """Go on reading a large database, whether or not a client comes back to it."""

    def fetch_defaults(self, database: str, login: str, at: int) -> Mapping[str, str]:
        """The settings that the server, the database and the login's role give to a session that began `at`."""
        return {}

    def fetch_database(self, database: str, role: str, search_path: Collection[str]) -> None:
        """Read what every statement of this role in this database needs, unless that has been done."""

    def fetch_names(self, names: Collection[CatalogKey]) -> None:
        """Read those of the names that are still unread."""

    @abstractmethod
    def refresh(self, database: str, names: Collection[CatalogKey], at: int, *, urgent: bool) -> None:
        """Try to get a reading of the names that is later than `at`, if the time allowed for readings permits.

        It is `urgent` when a statement does not fit the known definitions. Urgent readings have a larger allowance,
        and so have overdue ones.
        """

    @abstractmethod
    def mark_stale(self, name: CatalogKey) -> None:
        """DDL has committed on `name`, so the engine should be asked again soon."""

    def mark_unfollowed(self, name: CatalogKey) -> None:
        """Besides, that DDL could not be replayed. So what is known of `name` is wrong until it has been read again."""

    @abstractmethod
    def mark_all_stale(self, database: str) -> None:
        """A session in this database has committed something that may have changed any name that it can reach."""

    @abstractmethod
    def tick(self, watermark: int) -> None:
        """Start and collect background readings. It never waits. The recorder has got as far as `watermark`."""

    def read_while_behind(self) -> None:
        """From now on, go on reading whenever the watermark stands still or falls behind."""

    def count_clients(self, change: int) -> None:
        """A session has begun, or ended."""

    def close(self) -> None:
        """Let go of connections and threads."""

    def _new_pacer(self, database: str) -> Pacer:
        return Pacer(f"{self.upstream.name}.{database}", self._wait_seconds, self._metrics)
