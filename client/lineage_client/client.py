"""A client of a gateway's API."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from lineage_client import errors
from lineage_client.values import Json

if TYPE_CHECKING:
    from uuid import UUID

    from typing_extensions import Self

    from lineage_client.graph.snapshot import Snapshot
    from lineage_client.transport import Response

_ERRORS = {error.status: error for error in errors.LineageError.__subclasses__() if error.__module__ == errors.__name__}
_PROBLEM_MEMBERS = ("type", "title", "status", "detail")
_LONGEST_PAUSE = 1.0


class Client:
    """Reads lineage from a gateway. Every failure is a `LineageError`, whose `status` is the HTTP status.

    A record that is still pending is asked for again, for up to `timeout` seconds.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 30.0) -> None:
        from lineage_client.transport import Transport  # HTTP and TLS take longer to import than all the rest.

        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("the gateway's URL must start with http:// or https://")
        self._timeout = timeout
        self._transport = Transport(url, token.strip(), timeout)

    def query(self, query_id: str) -> Json:
        """The record of one statement, by the id that the gateway or Trino gave it, or by its `query_id` label."""
        return self._get(f"/api/v1/lineage/query/{_step(query_id)}")

    def queries(self, **filters: str | int | datetime | None) -> Json:
        """One page of statements, newest first. The filters are those of `/api/v1/lineage/queries`."""
        return self._get("/api/v1/lineage/queries", **filters)

    def iter_queries(self, **filters: str | int | datetime | None) -> Iterator[Json]:
        """Every statement that matches, page after page. The reply's `warnings` become Python warnings."""
        return self._items("queries", self.queries, filters)

    def answer(self, answer_id: str) -> Json:
        """All the statements behind one answer, what they read, and a `citation` to show beside it."""
        return self._get(f"/api/v1/answers/{_step(answer_id)}")

    def answers(self, **filters: str | int | datetime | None) -> Json:
        """One page of answers, newest first. The filters are those of `queries`."""
        return self._get("/api/v1/answers", **filters)

    def iter_answers(self, **filters: str | int | datetime | None) -> Iterator[Json]:
        """Every answer that matches, page after page."""
        return self._items("answers", self.answers, filters)

    def audit(self, column: str | None = None, **parameters: str | int | datetime | None) -> Json:
        """One page of the accesses to a `column` or a `tag`, newest first, with the audit's `blind_spots`.

        The other parameters are `how`, and the filters of `queries`.
        """
        if parameters.get("format") not in (None, "json"):
            raise errors.bad_parameter("format", "this method gives JSON; `lineage-gateway audit --csv` writes CSV")
        return self._get("/api/v1/audit", column=column, **parameters)

    def iter_audit(self, column: str | None = None, **parameters: str | int | datetime | None) -> Iterator[Json]:
        """Every access, page after page. Blind spots become a Python warning."""
        return self._items("accesses", self.audit, {"column": column, **parameters})

    def diff(self, a: str, b: str) -> Json:
        """Why two statements, or two answers, gave different results, and the `blind_spots` where more may differ."""
        return self._get("/api/v1/lineage/diff", a=a, b=b)

    def affected(
        self, query_id: str, *, since: str | datetime | None = None, limit: int | None = None, cursor: str | None = None
    ) -> Json:
        """A page of the statements that used what this write corrected, and the tables that still hold it."""
        return self._get("/api/v1/lineage/affected", query_id=query_id, since=since, limit=limit, cursor=cursor)

    def iter_affected(self, query_id: str, *, since: str | datetime | None = None) -> Iterator[Json]:
        """Every statement that used the data which this write corrected, page after page."""
        return self._items("queries", self.affected, {"query_id": query_id, "since": since, "limit": 1000})

    def forget(self, user_id: str, *, compact: bool = True) -> Json:
        """Erase one person's questions, notes and SQL literals. The token needs the scope `erase`."""
        return self._request("DELETE", f"/api/v1/people/{_step(user_id)}", {"compact": compact})

    def versions(
        self, dataset: str, version: int | None = None, *, limit: int | None = None, cursor: str | None = None
    ) -> Json:
        """A dataset's versions, newest first, with their parents and the raw data in them."""
        return self._get("/api/v1/lineage/versions", dataset=dataset, version=version, limit=limit, cursor=cursor)

    def graph(self, **parameters: str | int | None) -> Json:
        """The whole graph. The parameters are `columns`, `authority`, `tag`, `historical`, `partitions` and `limit`."""
        return self._get("/api/v1/lineage", **parameters)

    def neighbourhood(self, node: str, **parameters: str | int | None) -> Json:
        """The graph around `type:name`, by `direction`, `depth`, `runs`, `columns`, `historical` and `limit`."""
        node_type, colon, name = node.partition(":")
        if not colon:
            raise errors.bad_parameter("node", "must be an id, `type:name`")
        return self._get(f"/api/v1/lineage/{_step(node_type)}/{_step(name)}", **parameters)

    def provenance(self, node: str, **parameters: int | None) -> Json:
        """A node's ancestors, as a graph. The parameters are `depth`, `columns`, `historical` and `limit`."""
        return self._get("/api/v1/lineage/provenance", node=node, **parameters)

    def impact(self, node: str, **parameters: str | int | datetime | None) -> Json:
        """A node's descendants, the statements that depend on it, and the `blind_spots` where more may hide.

        The parameters are `depth`, `columns`, `historical`, `since` and `limit`.
        """
        return self._get("/api/v1/lineage/impact", node=node, **parameters)

    def catalog(self, q: str = "", *, type: str | None = None, limit: int | None = None) -> Json:
        """The nodes that have `q` in their name, description or tags."""
        return self._get("/api/v1/catalog", q=q, type=type, limit=limit)

    def find(self, query: str, *, ai: bool = False, limit: int | None = None) -> Json:
        """The datasets that may answer a question in plain words, the best first."""
        return self._get("/api/v1/catalog/find", query=query, ai=ai, limit=limit)

    def check(self, sql: str, **parameters: str | datetime | None) -> Json:
        """What a migration would break or change, and who depends on that. Nothing is run.

        The parameters are `upstream`, `database`, `search_path` and `since`. It may take two minutes, whatever the
        client's `timeout`. A migration that cannot be understood raises `BadParameter`, with `line` in its `members`.
        """
        return self._request("POST", "/api/v1/check", {}, {"sql": sql, **parameter_texts(parameters)})

    def unused(
        self, *, since: str | datetime | None = None, limit: int | None = None, cursor: str | None = None
    ) -> Json:
        """One page of the columns and tables that nothing has read."""
        return self._get("/api/v1/catalog/unused", since=since, limit=limit, cursor=cursor)

    def snapshot(self) -> Snapshot:
        """The graph as it is now, to answer `resolve`, `provenance`, `impact` and `catalog` from memory."""
        from lineage_client.graph.snapshot import Snapshot
        from lineage_client.graph.trace import MOST_NODES

        return Snapshot(self.graph(partitions=True, limit=MOST_NODES))

    def row_provenance(
        self,
        dataset: str,
        key: Mapping[str, Any],
        *,
        limit: int | None = None,
        query_id: str | None = None,
        stamp: str | UUID | None = None,
        column: str | None = None,
        cursor: str | None = None,
    ) -> Json:
        """For each field of a stamped row, the statement that last changed it, and up to `limit` changes.

        With `query_id` or `stamp`, it is the row that had this key when that statement changed it.
        With `column` it has only that field, whose `next_cursor` leads to earlier changes.
        """
        page: Json = {"limit": limit, "column": column, "cursor": cursor}
        text = json.dumps(dict(key), default=_key)
        return self._get(
            "/api/v1/provenance", dataset=dataset, key=text, query_id=query_id, stamp=stamp and str(stamp), **page
        )

    def rows_changed(
        self, query_id: str, *, limit: int | None = None, cursor: str | None = None, **parameters: str | int | None
    ) -> Json:
        """One page of the stamped rows that a statement changed. The other parameters are `q`, `offset` and `count`."""
        return self._get("/api/v1/provenance", query_id=query_id, limit=limit, cursor=cursor, **parameters)

    def resolve_stamp(self, stamp: str | UUID) -> Json:
        """The statement behind a value of the column `lineage_stamp`."""
        return self._get("/api/v1/provenance", stamp=str(stamp))

    def stamped_tables(self) -> Json:
        """The stamped tables, with the columns of their keys."""
        return self._get("/api/v1/provenance/tables")

    def status(self) -> Json:
        """Counts of statements, and the lag of each export. It needs an all-tenants token."""
        return self._get("/api/v1/status")

    def get(self, path: str, **parameters: Any) -> Json:
        """The reply of any GET route, such as one of a gateway that is newer than this client."""
        return self._get(path, **parameters)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _items(self, name: str, read_page: Callable[..., Json], filters: dict[str, Any]) -> Iterator[Json]:
        while True:
            page = read_page(**filters)
            behind = [f"{page['pending']} statements are not recorded yet."] if page.get("pending") else []
            codes = {spot["code"] for spot in page.get("blind_spots", ())} - {"outside_gateway"}  # That always holds.
            blind = ["More may lie behind the reply's `blind_spots`."] if codes else []
            for text in () if filters.get("cursor") else (*page.get("warnings", ()), *behind, *blind):
                warnings.warn(text, stacklevel=2)
            yield from page[name]
            if not page["next_cursor"]:
                return
            filters["cursor"] = page["next_cursor"]

    def _get(self, path: str, **parameters: Any) -> Json:
        return self._request("GET", path, parameters)

    def _request(self, method: str, path: str, parameters: Mapping[str, Any], body: Json | None = None) -> Json:
        query = urlencode(parameter_texts(parameters))
        target = f"{path}?{query}" if query else path
        content = None if body is None else json.dumps(body).encode()
        deadline = time.monotonic() + self._timeout
        while (response := self._transport.request(method, target, content)).status == errors.Pending.status:
            if (left := deadline - time.monotonic()) <= 0:
                break
            time.sleep(min(left, _LONGEST_PAUSE))
        return self._document(response)

    def _document(self, response: Response) -> Json:
        try:
            body = json.loads(response.body)
        except ValueError:
            body = None
        if not isinstance(body, dict) or (response.status != 200 and "detail" not in body):
            address = self._transport.address
            raise errors.Unavailable(f"{address} did not answer as a gateway does (HTTP {response.status})")
        if response.status == 200:
            return body
        members = {name: value for name, value in body.items() if name not in _PROBLEM_MEMBERS}
        error = _ERRORS.get(response.status, errors.LineageError)(str(body["detail"]), **members)
        error.status = response.status
        raise error


def _step(text: str) -> str:
    """One step of a path. Encoding the dots keeps a name such as `..` from being read as a move upwards."""
    return quote(text, safe="").replace(".", "%2E")


def _key(value: object) -> str:
    """A date, a UUID or a Decimal in a key, as PostgreSQL reads it."""
    return f"\\x{value.hex()}" if isinstance(value, bytes | memoryview) else str(value)


def parameter_texts(parameters: Mapping[str, Any]) -> dict[str, str]:
    return {name: _parameter(value) for name, value in parameters.items() if value is not None}


def _parameter(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    return ",".join(value) if isinstance(value, list | tuple) else str(value)
