"""The graph's part of the service layer: each answer comes from one read of the store, within a viewer's tenants."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

from lineage.graph.ids import LONGEST_LABEL, label_id
from lineage.graph.settings import Authority, GraphSettings
from lineage.model.errors import NotFound, Pending, bad_parameter
from lineage.model.execution import Json, Viewer
from lineage.model.filters import ShapeWindow
from lineage.service import find, lists, overview, renamed
from lineage.service.impact import impact
from lineage.service.similarity import Similarity, texts_of_datasets
from lineage.store import Filters, Store
from lineage.store.graph.details import add_details
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility
from lineage_client.graph import names
from lineage_client.graph.graph import Direction
from lineage_client.graph.ids import name_of
from lineage_client.graph.snapshot import Snapshot
from lineage_client.graph.trace import DEFAULT_NODES, MOST_NODES, trace

Directions = Literal["up", "down", "both"]

_DIRECTIONS: dict[Directions, list[Direction]] = {"up": ["up"], "down": ["down"], "both": ["up", "down"]}


class GraphService:
    def __init__(
        self, store: Callable[[], Store], pending: Callable[[], int], settings: GraphSettings, sole_tenant: str | None
    ) -> None:
        """`pending` waits a while for the recorder, and gives the number of statements that it has yet to record.

        `sole_tenant` is the tenant of every login, where there is one. Nothing in the catalog is hidden from it.
        """
        self._store = store
        self._pending = pending
        self._settings = settings
        self._sole_tenant = sole_tenant
        self._similarity = Similarity(settings.embedding_model)

    def whole(
        self,
        viewer: Viewer,
        *,
        columns: bool = True,
        authority: Authority | None = None,
        tag: str | None = None,
        historical: bool = True,
        partitions: bool = False,
        limit: int = DEFAULT_NODES,
    ) -> Json:
        def read(reader: Reader) -> Json:
            if authority is None and tag is None:
                return overview.everything(reader, columns, partitions, limit)
            return overview.chains(reader, authority, tag, columns, limit)

        return self._reply(viewer, read, historical=historical)

    def snapshot(self, viewer: Viewer) -> Snapshot:
        return Snapshot(self.whole(viewer, partitions=True, limit=MOST_NODES))

    def neighbourhood(
        self,
        viewer: Viewer,
        node_type: str,
        name: str,
        *,
        direction: Directions = "both",
        depth: int = 1,
        runs: int = 0,
        columns: bool = False,
        historical: bool = False,
        limit: int = DEFAULT_NODES,
    ) -> Json:
        node = f"{names.known_type(node_type)}:{name}"
        read = partial(trace, node=node, directions=_DIRECTIONS[direction], depth=depth, columns=columns, limit=limit)
        reply = self._reply(viewer, read, about=node, historical=historical)
        return reply | {"runs": self._runs(viewer, reply, runs) if runs else []}

    def provenance(
        self,
        viewer: Viewer,
        node: str,
        *,
        depth: int | None = None,
        columns: bool | None = None,
        historical: bool = False,
        limit: int = DEFAULT_NODES,
    ) -> Json:
        read = partial(trace, node=node, directions=_DIRECTIONS["up"], depth=depth, columns=columns, limit=limit)
        return self._reply(viewer, read, about=node, historical=historical)

    def impact(
        self,
        viewer: Viewer,
        node: str,
        *,
        depth: int | None = None,
        columns: bool | None = None,
        historical: bool = False,
        since: int | None = None,
        limit: int = DEFAULT_NODES,
    ) -> Json:
        """With `since`, only the consumers and statements that have run since then. Tables stay, whenever built."""
        read = partial(impact, node=node, depth=depth, columns=columns, limit=limit)
        return self._reply(viewer, read, about=node, historical=historical, since=since)

    def near_datasets(self, viewer: Viewer, name: str) -> list[str]:
        """The names of datasets that someone who typed this may have meant."""
        with self.reading(viewer) as reader:
            return [name_of(node) for node in names.near(reader, name, ["dataset"]) if name_of(node) != name]

    def has_used(self, viewer: Viewer, dataset: str) -> bool:
        """Whether the viewer is shown the dataset. Naming it in a statement that failed is not enough for that."""
        with self.reading(viewer) as reader:
            return bool(reader.nodes([f"dataset:{dataset}"]))

    def tagged(self, viewer: Viewer, tag: str) -> tuple[ShapeWindow, ...]:
        """The statements that have a tag. This does not wait for the recorder."""
        with self.reading(viewer) as reader:
            return lists.tagged(reader, tag)

    def unknown_values(self, viewer: Viewer, filters: Filters) -> list[str]:
        with self.reading(viewer) as reader:
            return list(lists.unknown_values(reader, viewer, filters))

    def catalog(self, viewer: Viewer, q: str = "", *, node_type: str | None = None, limit: int = 50) -> Json:
        return self._reply(viewer, lambda reader: names.search(reader, q, node_type, limit), listed_under="results")

    def find(self, viewer: Viewer, query: str, *, ai: bool = False, limit: int = 10) -> Json:
        if not query.strip():
            raise bad_parameter("query", "required")
        note = self._similarity.load() if ai else None
        ai, pending = ai and note is None, self._pending()
        with self.reading(viewer) as reader:
            matches = find.match(reader, query)
            if not ai:
                return find.rank(reader, matches, limit) | {"ai": False, "note": note, "pending": pending}
            texts = texts_of_datasets(reader)
        # The model may take seconds over new texts, which is too long to hold a transaction.
        self._similarity.score(query, texts, matches)
        with self.reading(viewer) as reader:
            return find.rank(reader, matches, limit) | {"ai": True, "note": None, "pending": pending}

    def forget_embeddings(self) -> None:
        self._similarity.forget_texts()

    def _reply(
        self,
        viewer: Viewer,
        read: Callable[[Reader], Json],
        *,
        about: str = "",
        listed_under: str = "nodes",
        historical: bool = False,
        since: int | None = None,
    ) -> Json:
        """Wait for the recorder, read, and complete the nodes that the reply lists. `about` is the one asked for."""
        pending = self._pending()
        try:
            with self.reading(viewer, historical, since) as reader:
                reply = read(reader)
                add_details(reader, reply[listed_under])
        except NotFound as error:
            if pending:
                raise Pending("The recorder has not caught up with this gateway's traffic yet. Ask again.") from None
            with self.reading(viewer) as reader:
                raise renamed.explained(reader, about, error) from None
        return reply | {"pending": pending}

    @contextmanager
    def reading(self, viewer: Viewer, historical: bool = False, since: int | None = None) -> Iterator[Reader]:
        visibility = Visibility(viewer, sees_unused=viewer.tenant == self._sole_tenant)
        with self._store().database.read() as tx:
            yield Reader(tx, visibility, self._settings, time.time_ns() // 1000, historical=historical, since=since)

    def _runs(self, viewer: Viewer, reply: Json, limit: int) -> list[Json]:
        node, store = reply["nodes"][0], self._store()
        if filters := _filters(node):
            listed: list[Json] = store.queries(viewer, filters, limit)["queries"]
            if node["type"] == "question":  # the filter also finds longer questions
                return [run for run in listed if label_id("question", run["user_question"]) == node["id"]]
            return listed
        # The list of statements has no filter for other nodes, but each of their edges knows its last run.
        touching = (edge["evidence"]["last_run"] for edge in reply["edges"] if node["id"] in (edge["from"], edge["to"]))
        latest = sorted({(run["at"], run["query_id"]) for run in touching if run}, reverse=True)[:limit]
        return [record for _, query_id in latest if isinstance(record := store.record(viewer, query_id), dict)]


def _filters(node: Json) -> Filters | None:
    match node["type"]:
        case "dataset":
            return Filters(table=node["name"])
        case "column":
            return Filters(table=node["dataset"], column=node["column"])
        case "agent":
            return Filters(agent=node["name"])
        case "question":
            return Filters(q=node["name"][:LONGEST_LABEL])
    return None
