"""A small file that names the databases with stamps. The watcher writes it, and the relay reads it at each login."""

from __future__ import annotations

import json
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lineage.model.upstream import Upstream

PARAMETER = "lineage.stamp_nonce"


@dataclass(frozen=True, slots=True)
class StampedDatabases:
    """Those of one upstream."""

    directory: Path
    upstream: Upstream

    @property
    def _path(self) -> Path:
        return self.directory / f"{self.upstream.name}.json"

    def read(self) -> set[str]:
        try:
            return set(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):  # The watcher writes it again.
            return set()

    def write(self, names: Collection[str]) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".new")
        draft.write_text(json.dumps(sorted(names)))
        draft.replace(self._path)

    def startup_parameter(self, database: str) -> tuple[str, str] | None:
        """What makes the triggers of a new session report their stamps."""
        return (PARAMETER, secrets.token_hex(8)) if database in self.read() else None
