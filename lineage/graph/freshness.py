"""When each dataset's data last changed, and whether something that it is made from has changed since.

A view holds no data, so it changes whenever one of its sources does. A write to a partition changes its parent, and a
write to the parent may change any of its partitions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.graph.rows import Run

Links = dict[int, set[int]]  # from a dataset to others, by their keys


def _links() -> Links:
    return defaultdict(set)


@dataclass(slots=True)
class Pipeline:
    """Some datasets, with all that lies upstream of them."""

    kinds: dict[int, str] = field(default_factory=dict)
    writes: dict[int, Run] = field(default_factory=dict)  # the last that changed it, under its own name
    last_jobs: dict[int, Run] = field(default_factory=dict)  # the last that filled it from others, even with no rows
    inputs: Links = field(default_factory=_links)
    parents: Links = field(default_factory=_links)


class Freshness(NamedTuple):
    last_write: Run | None
    outdated: bool


def freshness_of(pipeline: Pipeline) -> dict[int, Freshness]:
    children = _reversed(pipeline.parents)
    readers = _reversed(_with_partitions(pipeline.inputs, pipeline.parents, children))
    views = {
        dataset: {reader for reader in found if pipeline.kinds.get(reader) == "view"}
        for dataset, found in readers.items()
    }
    own = _latest(_spread(pipeline.writes, pipeline.parents), pipeline.writes)
    stored = _latest(_spread(pipeline.writes, children), own)
    written = _latest(_spread(stored, views), stored)
    # A row that is put into the parent by hand may land in any partition, but it brings none of them up to date.
    filled = _latest(own, pipeline.last_jobs, _spread(pipeline.last_jobs, children))
    upstream = _spread(written, readers)
    behind = [key for key, run in upstream.items() if _is_behind(pipeline.kinds.get(key), filled.get(key), run)]
    outdated = {*behind, *_reachable(behind, lambda dataset: views.get(dataset, ()), set())}
    return {dataset: Freshness(written.get(dataset), dataset in outdated) for dataset in pipeline.kinds}


def _is_behind(kind: str | None, filled: Run | None, upstream: Run) -> bool:
    if filled is None:
        # A materialized view that the gateway has never seen refreshed is older than any write that it has seen.
        return kind == "materialized_view"
    return kind != "view" and upstream.at > filled.at


def _with_partitions(inputs: Links, parents: Links, children: Links) -> Links:
    """What fills a partition fills its parents, and what fills a parent may fill its partitions."""
    united = {dataset: set(sources) for dataset, sources in inputs.items()}
    for dataset, sources in inputs.items():
        for relatives in (parents, children) if dataset in parents or dataset in children else ():
            for relative in _reachable([dataset], relatives.__getitem__, set()):
                united.setdefault(relative, set()).update(sources)
    return united


def _spread(writes: Mapping[int, Run], links: Links) -> dict[int, Run]:
    """For each dataset, the latest write among those from which links lead to it."""
    latest: dict[int, Run] = {}
    seen: set[int] = set()
    for dataset in sorted(writes, key=lambda dataset: writes[dataset].at, reverse=True):
        latest.update(dict.fromkeys(_reachable([dataset], lambda near: links.get(near, ()), seen), writes[dataset]))
    return latest


def _reachable(starts: Iterable[int], onward: Callable[[int], Iterable[int]], seen: set[int]) -> list[int]:
    """The datasets that are one or more links away and not yet `seen`. They are added to `seen`."""
    found, frontier = [], list(starts)
    while frontier:
        for dataset in onward(frontier.pop()):
            if dataset not in seen:
                seen.add(dataset)
                found.append(dataset)
                frontier.append(dataset)
    return found


def _latest(*writes: Mapping[int, Run]) -> dict[int, Run]:
    latest: dict[int, Run] = {}
    for each in writes:
        latest.update((key, run) for key, run in each.items() if key not in latest or run.at >= latest[key].at)
    return latest


def _reversed(links: Links) -> Links:
    back = _links()
    for near, found in links.items():
        for far in found:
            back[far].add(near)
    return back
