"""Trino's events become executions. Clients keep their sessions, so only queries and transactions have state here."""

from lineage.recording.trino.queries import TrinoQueries
from lineage.recording.trino.statement import sent_statement

__all__ = ["TrinoQueries", "sent_statement"]
