"""dbt's compiled folder. A model there is a bare SELECT, and only the manifest says which relation it makes."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import msgspec

from lineage.model.errors import BadParameter
from lineage.model.text import decode


class _Dependencies(msgspec.Struct):
    nodes: list[str] = []


class _Config(msgspec.Struct):
    materialized: str | None = None


class _Node(msgspec.Struct):
    resource_type: str
    package_name: str
    original_file_path: str
    relation_name: str | None = None  # None for an ephemeral model
    depends_on: _Dependencies = msgspec.field(default_factory=_Dependencies)
    config: _Config = msgspec.field(default_factory=_Config)


class _Manifest(msgspec.Struct):
    nodes: dict[str, _Node]


class Model(NamedTuple):
    relation: str  # quoted, as SQL names it
    rank: int  # above that of every model which it reads
    is_incremental: bool  # A run adds to its relation, and does not replace it.


class Models:
    """Finds the model of a file, by the manifest beside the `compiled` folder that holds it."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[Path, Model]] = {}

    def of(self, file: str) -> Model | None:
        path = Path(file).absolute()
        for folder in path.parents:
            if folder.name == "compiled" and (manifest := folder.with_name("manifest.json")).is_file():
                if folder not in self._by_folder:
                    self._by_folder[folder] = _read(manifest)
                return self._by_folder[folder].get(path.relative_to(folder))
        return None


def _read(manifest: Path) -> dict[Path, Model]:
    try:
        nodes = msgspec.json.decode(decode(manifest.read_bytes()), type=_Manifest).nodes
        order = list(TopologicalSorter({key: node.depends_on.nodes for key, node in nodes.items()}).static_order())
    except (OSError, UnicodeDecodeError, msgspec.DecodeError, CycleError) as error:
        raise BadParameter(f"cannot read dbt's manifest {manifest}: {error}; run `dbt compile` again") from None
    ranked = ((rank, nodes[key]) for rank, key in enumerate(order) if key in nodes)
    return {
        Path(node.package_name, node.original_file_path.replace("\\", "/")): Model(
            name, rank, node.config.materialized == "incremental"
        )
        for rank, node in ranked
        if node.resource_type == "model" and (name := node.relation_name)
    }
