"""What `run_sql` needs of an engine, and the limits that it sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from gateway.errors import GatewayError
from lineage.model.names import Dialect

CONNECT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Limits:
    rows: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Result:
    query_id: str
    columns: list[str]
    rows: list[list[Any]]  # as JSON values; one more than the limit if there are more


class QueryFailed(GatewayError):
    """The message is the engine's own, since a model needs it to mend its SQL."""


class NotAGateway(GatewayError):
    def __init__(self) -> None:
        super().__init__(
            "--sql: the URL must lead to a gateway that records and has report_query_id on, not to the database"
        )


def timed_out(limits: Limits) -> QueryFailed:
    return QueryFailed(f"The query was cancelled after {limits.seconds:g} seconds.")


class Engine(Protocol):
    """Each query has a connection of its own, so that no setting or lock outlives it."""

    dialect: Dialect

    async def check(self) -> list[str]:
        """Reach the gateway, and return warnings about what the login may do. Raises GatewayError."""

    async def run(self, sql: str, limits: Limits) -> Result:
        """Run a query in a read-only transaction, and roll it back. Raises GatewayError."""
