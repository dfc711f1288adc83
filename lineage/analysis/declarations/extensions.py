"""CREATE EXTENSION of a common contrib module, whose functions a script cannot learn from a server."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from lineage.analysis.environment import Environment
from lineage.analysis.tokens import NodeCursor
from lineage.model.catalog import Change, SetRoutines
from lineage.model.documents import read_value
from lineage.model.routines import Routine


@cache
def _signatures() -> dict[str, dict[str, list[Any]]]:
    """scripts/extensions_from_server.py writes the file."""
    found: dict[str, dict[str, list[Any]]] = json.loads(
        files("lineage.analysis.builtins").joinpath("extensions.json").read_bytes()
    )
    return found


def create_extension(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "NOT", "EXISTS")
    extension = cursor.name()
    cursor.until(("SCHEMA",))
    schema = [cursor.name()] if cursor.take("SCHEMA") else []
    changes: list[Change] = []
    # A gateway analyses shapes, and reads the functions of the installed version from the server.
    for function, overloads in _signatures().get(extension, {}).items() if environment.has_literals else ():
        name = environment.new_name([*schema, function])
        known = environment.logic.routines(name)
        if not any(each.extension == extension for each in known):
            new = (replace(read_value(Routine, each, function, name=name), extension=extension) for each in overloads)
            changes.append(SetRoutines(name, (*known, *new)))
    return changes
