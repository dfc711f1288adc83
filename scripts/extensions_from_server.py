"""Write lineage/analysis/builtins/extensions.json: the signatures of the functions of common contrib modules.

python scripts/extensions_from_server.py URL_OF_AN_EMPTY_SCRATCH_DATABASE
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import psycopg

from lineage.catalog.export import read_catalog

OUT = Path(__file__).parent.parent / "lineage" / "analysis" / "builtins" / "extensions.json"
EXTENSIONS = ("citext", "fuzzystrmatch", "hstore", "ltree", "pg_trgm", "pgcrypto", "tablefunc", "unaccent", "uuid-ossp")
KEPT = ("kind", "arguments", "result", "returns_set", "language", "volatility")


def signatures(url: str) -> dict[str, dict[str, list[Any]]]:
    with psycopg.connect(url, autocommit=True) as connection:
        for extension in EXTENSIONS:
            connection.execute(f'CREATE EXTENSION IF NOT EXISTS "{extension}"'.encode())
    found: dict[str, dict[str, list[Any]]] = {extension: defaultdict(list) for extension in EXTENSIONS}
    for name, overloads in read_catalog(url)["routines"].items():
        for routine in overloads:
            # The type `internal` marks an index's or a type's support function, which no statement can call.
            if routine.get("extension") in found and '"internal"' not in json.dumps(routine.get("arguments")):
                text = json.dumps({key: routine[key] for key in KEPT if key in routine})
                found[routine["extension"]][name.split(".")[-1]].append(json.loads(text.replace("public.", "")))
    return found


def main() -> None:
    """One name a line, so that a new server version shows as a small diff."""
    sections = []
    for extension, routines in signatures(sys.argv[1]).items():
        lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(routines[name])}" for name in sorted(routines))
        sections.append(f'"{extension}": {{\n{lines}\n}}')
    OUT.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main()
