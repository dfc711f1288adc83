"""Trino's events become executions. A client keeps its own session, so only queries and transactions have state here."""

from lineage.recording.trino.sessions import TrinoSessions
from lineage.recording.trino.statement import sent_statement

__all__ = ["TrinoSessions", "sent_statement"]
