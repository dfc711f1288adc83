"""A store can go back in time: a standby that was behind takes over, or a backup is restored.

The journal is erased as the store takes it, so what the store has lost is gone. The recorder counts it, and goes on
from the store's older state. Only the connections come from its memory, or a pool's would stay unrecorded for good.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from lineage.model.execution import Batch
from lineage.store import Checkpoint

_FILE = "recorded"
_CONNECTIONS = ("postgres/", "catalog/session/postgres/")  # how their names begin in the saved state


class Written:
    """What the store has confirmed to this gateway."""

    def __init__(self, journal_directory: Path, journal_id: str) -> None:
        self._path, self._journal_id = journal_directory / _FILE, journal_id
        self.position = self._saved_position()
        self.knows_connections = False  # A new process has only the position.
        self._connections: dict[str, bytes] = {}
        self._unsaved: dict[str, bytes | None] = {}  # what the store lacks of those

    def is_ahead_of(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.position < self.position

    def resume(self, checkpoint: Checkpoint) -> Checkpoint:
        """The checkpoint to go on from."""
        stored = {name: value for name, value in checkpoint.state.items() if name.startswith(_CONNECTIONS)}
        if self.is_ahead_of(checkpoint):
            for execution in checkpoint.unsettled:  # The reply of a running one may be among what was lost.
                execution.status = "unknown" if execution.status == "running" else execution.status
        if not (self.is_ahead_of(checkpoint) and self.knows_connections):
            self._connections, self.position = stored, max(self.position, checkpoint.position)
            return checkpoint
        self._unsaved = {**dict.fromkeys(stored), **self._connections}
        others = {name: value for name, value in checkpoint.state.items() if name not in stored}
        return checkpoint._replace(state=others | self._connections)

    def complete(self, batch: Batch) -> None:
        """Before a batch is written."""
        batch.state = self._unsaved | batch.state
        batch.follows = 0 if batch.store_went_back else self.position

    def note(self, batch: Batch) -> None:
        """After it has been."""
        self._unsaved, self.knows_connections = {}, True
        for name, value in batch.state.items():
            if value is None:
                self._connections.pop(name, None)
            elif name.startswith(_CONNECTIONS):
                self._connections[name] = value
        if batch.position != self.position:
            self.position = batch.position
            self._save_position()

    def _saved_position(self) -> int:
        with suppress(OSError, ValueError):
            journal_id, position = self._path.read_text().split()
            return int(position, 16) if journal_id == self._journal_id else 0
        return 0

    def _save_position(self) -> None:
        """Without this file the loss is still counted, but taken for damage to the journal. So it needs no fsync."""
        with suppress(OSError), open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(f"{self._journal_id} {self.position:016x}")
