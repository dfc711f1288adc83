"""A stand-in for OpenMetadata, which checks every body with OpenMetadata's own models.

As the server does, it replaces on PUT, drops mappings of unknown columns, and keeps one query for each checksum.
A bot's PUT keeps the title and description that are there. `lineage_bot` has the rights of the bot of that name.
`python -m tests.support.openmetadata` installs the models ahead of a run.
"""

import fcntl
import json
import re
import subprocess
import sys
import types
from functools import cache
from hashlib import md5
from importlib import import_module
from urllib.parse import unquote
from uuid import uuid4

from gateway.demo.packages import cache_directory
from tests.support.receivers import HttpReceiver

_VERSION = "2.0.7.0"
# Collection: its request's model, and the field and collection of its parent.
_COLLECTIONS = {
    "services/pipelineServices": ("services.createPipelineService", None, None),
    "services/databaseServices": ("services.createDatabaseService", None, None),
    "pipelines": ("data.createPipeline", "service", "services/pipelineServices"),
    "databases": ("data.createDatabase", "service", "services/databaseServices"),
    "databaseSchemas": ("data.createDatabaseSchema", "database", "databases"),
    "tables": ("data.createTable", "databaseSchema", "databaseSchemas"),
    "queries": ("data.createQuery", "service", "services/databaseServices"),
}
_EDGE = "lineage.addLineage"
_NOT_FOUND = 404, {"code": 404, "message": "entity not found"}


def models_directory():
    """The package has hundreds of dependencies and its models need only pydantic, so it is installed alone, apart."""
    directory = cache_directory() / f"openmetadata-{_VERSION}"
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".complete").exists():
            options = ["-qq", "--disable-pip-version-check", "--no-deps", "--no-compile", "--upgrade"]
            install = [sys.executable, "-m", "pip", "install", *options, "--target", directory]
            subprocess.run([*install, f"openmetadata-ingestion=={_VERSION}"], check=True)
            (directory / ".complete").touch()
    return directory


@cache
def _model(name):
    if "metadata" not in sys.modules:  # Its own __init__ imports the whole of the ingestion framework.
        sys.modules["metadata"] = types.ModuleType("metadata")
        sys.modules["metadata"].__path__ = [str(models_directory() / "metadata")]
        # This hook would import the profiler for every object, and fail. `_quoted` checks names in its place.
        import_module("metadata.ingestion.models.custom_pydantic").transform_entity_names = lambda entity, model: entity
    own_name = name.rpartition(".")[2]
    return getattr(
        import_module(f"metadata.generated.schema.api.{name}"), f"{own_name[0].upper()}{own_name[1:]}Request"
    )


def _validate(name, body):
    # Some models take a misspelt key in silence, so the body must also come back whole.
    assert _model(name).model_validate(body).model_dump(mode="json", exclude_unset=True, by_alias=True) == body


def _quoted(name):
    assert 1 <= len(name) <= 256 and not re.search(r'::|[>"\n\r\t]', name), f"invalid name {name!r}"
    return f'"{name}"' if "." in name else name


class OpenMetadata(HttpReceiver):
    token = "planted-openmetadata-token"
    lineage_bot = False

    def __init__(self):
        super().__init__()
        self.entities = {collection: {} for collection in _COLLECTIONS}  # by full name
        self.invalid = []
        self._edges = {}
        for name in (_EDGE, *(model for model, *_ in _COLLECTIONS.values())):
            _model(name).model_rebuild()  # This takes seconds, which no request should wait for.

    def __exit__(self, *_):
        super().__exit__()
        assert self.invalid == []

    def ingest(self, *names, columns):
        """Add a table by its service, database, schema and own name."""
        self.entities["services/databaseServices"].setdefault(names[0], {"id": str(uuid4())})
        name = ".".join(map(_quoted, names))
        self._save("tables", name, {"name": names[-1], "columns": [{"name": column} for column in columns]})
        return name

    @property
    def edges(self):
        """By the full names of their ends."""
        names = {table["id"]: name for name, table in self.entities["tables"].items()}
        return {(names[source], names[target]): details for (source, target), details in self._edges.copy().items()}

    def draw_edge(self, source, target, details):
        self._edges[tuple(self.entities["tables"][name]["id"] for name in (source, target))] = details

    def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {"code": 401, "message": "Not Authorized!"}
        path = request.path.partition("?")[0]
        if not path.startswith("/api/v1/"):
            return _NOT_FOUND
        path = path.removeprefix("/api/v1/")
        try:
            return self._get(path) if request.method == "GET" else self._put(path, json.loads(request.body))
        except (AssertionError, ValueError) as error:
            self.invalid.append((path, error))
            return 400, {"code": 400, "message": str(error)}

    def _get(self, path):
        match path.split("/"):
            case ["services", kind, "name", name] if unquote(name) in self.entities[f"services/{kind}"]:
                return 200, self.entities[f"services/{kind}"][unquote(name)]
            case ["lineage", "getLineageEdge", source, target] if (source, target) in self._edges:
                return 200, {"edge": self._edges[source, target]}
            case [collection, "name", name] if unquote(name) in self.entities[collection]:
                return 200, self.entities[collection][unquote(name)]
        return _NOT_FOUND

    def _put(self, path, body):
        match path.split("/"):
            case ["lineage"]:
                return self._put_edge(body)
            case ["queries", query_id, "usage"]:
                used = self._by_id("queries", query_id)["queryUsedIn"]
                used += [each for each in body if each not in used]
                return 200, {}
        return self._put_entity(path, body) if path in _COLLECTIONS else _NOT_FOUND

    def _put_entity(self, collection, body):
        model, parent_field, parents = _COLLECTIONS[collection]
        _validate(model, body)
        if parent_field and body[parent_field] not in self.entities[parents]:
            return _NOT_FOUND
        if not self._exist(body.get("triggeredBy"), *body.get("queryUsedIn", ())):
            return _NOT_FOUND
        for parts in (body.get("columns", ()), body.get("tasks", ())):
            assert len({_quoted(part["name"]) for part in parts}) == len(parts), "repeated names"
        own_name = body.get("name") or md5(body["query"].encode()).hexdigest()
        name = f"{body[parent_field]}.{_quoted(own_name)}" if parent_field else _quoted(own_name)
        known = self.entities[collection].get(name)
        if self.lineage_bot and not known and collection != "queries":
            return 403, {"code": 403, "message": "operations [Create] not allowed"}
        if known and not parent_field:  # Some versions are said to refuse an update of a service with no connection.
            return 400, {"code": 400, "message": "InvalidServiceConnectionException"}
        body |= {field: known[field] for field in ("displayName", "description") if known and known.get(field)}
        if collection == "queries" and any(
            each["query"] == body["query"] and other != name for other, each in self.entities[collection].items()
        ):
            return 409, {"code": 409, "errorType": "ENTITY_ALREADY_EXISTS", "message": "Entity already exists"}
        return 200, self._save(collection, name, body)

    def _put_edge(self, body):
        _validate(_EDGE, body)
        edge, details = body["edge"], body["edge"]["lineageDetails"]
        if not self._exist(edge["fromEntity"], edge["toEntity"], details.get("pipeline")):
            return _NOT_FOUND
        ends = edge["fromEntity"]["id"], edge["toEntity"]["id"]
        sources, targets = (self._column_names(self._by_id("tables", end)) for end in ends)
        if "columnsLineage" in details:
            details["columnsLineage"] = [
                each
                for each in details["columnsLineage"]
                if each["toColumn"] in targets and sources.issuperset(each["fromColumns"])
            ]
        self._edges[ends] = details
        return 200, None

    def _save(self, collection, name, body):
        known = self.entities[collection].get(name, {"id": str(uuid4())})
        self.entities[collection][name] = body | {"id": known["id"], "fullyQualifiedName": name}
        return self.entities[collection][name]

    def _exist(self, *references):
        return all(self._by_id(f"{each['type']}s", each["id"]) for each in references if each)

    def _by_id(self, collection, entity_id):
        return next((each for each in self.entities[collection].values() if each["id"] == entity_id), None)

    @staticmethod
    def _column_names(table):
        return {f"{table['fullyQualifiedName']}.{_quoted(column['name'])}" for column in table["columns"]}


if __name__ == "__main__":
    models_directory()
