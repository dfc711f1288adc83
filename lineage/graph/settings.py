"""What the config file declares about the graph. It is laid over the traffic when the graph is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lineage.model import dbt
from lineage.model.names import split_dotted

Authority = Literal["authoritative", "derived", "undeclared"]


@dataclass(frozen=True, slots=True)
class ColumnSettings:
    tags: tuple[str, ...] = ()
    clear_tags: tuple[str, ...] = ()  # It does not inherit these, and so does not pass them on.


@dataclass(frozen=True, slots=True)
class DatasetSettings:
    description: str | None = None
    tags: tuple[str, ...] = ()
    stale_after_hours: float | None = None
    clear_tags: tuple[str, ...] = ()  # for every column
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_hours(self.stale_after_hours)

    @property
    def all_tags(self) -> list[tuple[str | None, str]]:
        """Each tag with its column, or with None if it is the dataset's."""
        of_columns = [(name, tag) for name, column in self.columns.items() for tag in column.tags]
        return [*((None, tag) for tag in self.tags), *of_columns]


@dataclass(frozen=True, slots=True)
class EntitySettings:
    keys: tuple[str, ...] = ()
    description: str | None = None

    def __post_init__(self) -> None:
        if not self.keys:
            raise ValueError("an entity needs `keys`, its key columns")
        for key in self.keys:
            _check_name(key, "upstream.database.schema.table.column")


@dataclass(frozen=True, slots=True)
class GraphSettings:
    stale_after_hours: float = 24.0
    authoritative: tuple[str, ...] = ()  # datasets; a `*` at the end matches the rest of a name
    derived: tuple[str, ...] = ()
    datasets: Mapping[str, DatasetSettings] = field(default_factory=dict)
    entities: Mapping[str, EntitySettings] = field(default_factory=dict)
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    share_questions: bool = True  # false keeps users' questions out of search, `find` and MCP replies

    def __post_init__(self) -> None:
        _check_hours(self.stale_after_hours)
        exact = [name for name in (*self.authoritative, *self.derived) if not name.endswith("*")]
        for name in (*exact, *self.datasets):
            _check_name(name, "upstream.database.schema.table")
        for one in self.authoritative:
            for other in self.derived:
                if _covers(one, other) or _covers(other, one):
                    raise ValueError(f"{one!r} in `authoritative` conflicts with {other!r} in `derived`")

    @property
    def declares_tags(self) -> bool:
        return any(dataset.all_tags for dataset in self.datasets.values())

    def clears(self, dataset: str, column: str | None, tag: str) -> bool:
        if (declared := self.datasets.get(dbt.model_name(dataset))) is None:
            return False
        own = declared.columns[column].clear_tags if column and column in declared.columns else ()
        return tag.casefold() in map(str.casefold, (*declared.clear_tags, *own))

    def authority(self, dataset: str) -> Authority:
        if any(_covers(pattern, dataset) for pattern in self.authoritative):
            return "authoritative"
        return "derived" if any(_covers(pattern, dataset) for pattern in self.derived) else "undeclared"


def _covers(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


def _check_name(name: str, form: str) -> None:
    parts = split_dotted(name)
    if len(parts) != len(form.split(".")) or not all(parts):
        raise ValueError(f"{name!r} is not of the form {form}")


def _check_hours(hours: float | None) -> None:
    if hours is not None and not hours > 0:
        raise ValueError("`stale_after_hours` must be above 0")
