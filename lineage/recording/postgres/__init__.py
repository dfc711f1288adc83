"""Turns the events of PostgreSQL connections into executions. Nothing here uses a socket, a file or a clock."""

from lineage.recording.postgres.connections import PostgresConnections

__all__ = ["PostgresConnections"]
