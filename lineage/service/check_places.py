"""Which upstream and database a migration is for, where the caller has not said."""

from __future__ import annotations

from collections.abc import Mapping

from lineage.catalog.postgres_login import home_database
from lineage.check.concern import word_for, words_of
from lineage.model.errors import bad_parameter
from lineage.model.names import TableName, split_dotted
from lineage.model.upstream import Upstream


class Places:
    """The databases that a migration may be for. `known` holds the parts of each dataset that the viewer sees."""

    def __init__(self, engines: Mapping[str, Upstream], known: list[list[str]], sees_all: bool) -> None:
        self._engines = engines
        self._sees_all = sees_all
        self._tables: dict[tuple[str, str], set[str]] = {}
        for upstream, database, *_, table in known:
            if upstream in engines:
                self._tables.setdefault((upstream, database), set()).add(word_for(table))

    def choose(self, sql: str, upstream: str | None, database: str | None) -> tuple[Upstream, str | None]:
        if upstream is not None and upstream not in self._engines:
            raise bad_parameter("upstream", f"expected one of {', '.join(sorted(self._engines)) or 'those configured'}")
        engines = [each for name, each in self._engines.items() if upstream in (None, name)]
        places = [place for place in self._tables if upstream in (None, place[0]) and database in (None, place[1])]
        if len(engines) == 1 and (engines[0].dialect == "trino" or (self._sees_all and not places)):
            return engines[0], database or self._default_database(engines[0], places)
        places = places or [(each.name, database) for each in engines if database and database in each.catalogs]
        if len(places) > 1:  # One fits if the migration names a table of it.
            words = words_of(sql)
            places = [place for place in places if words & self._tables.get(place, set())] or places
        if len({name for name, _ in places}) == 1 and (
            len(places) == 1 or self._engines[places[0][0]].dialect == "trino"
        ):
            return self._engines[places[0][0]], places[0][1] if len(places) == 1 else None
        listed = ", ".join(sorted(f"{name} of {engine}" for engine, name in places or self._tables)) or "none yet"
        raise bad_parameter("database", f"{'more than one fits' if places else 'none fits'}; there are: {listed}")

    def _default_database(self, engine: Upstream, places: list[tuple[str, str]]) -> str | None:
        if engine.dialect == "postgres":
            return home_database(engine)
        return places[0][1] if len(places) == 1 else None


def only_schema(known: list[list[str]], engine: Upstream, catalog: str | None) -> tuple[str, ...]:
    """On Trino a session has no schema until it is given one. If statements have used only one, that is meant."""
    prefix = split_dotted(engine.dataset(TableName(catalog or "", "", "")))[:2]
    schemas = {each[2] for each in known if each[:2] == prefix}
    return tuple(schemas) if len(schemas) == 1 else ()
