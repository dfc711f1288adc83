"""First analysis of TPC-DS queries, beside `sqlglot.lineage`.

    python benchmarks/analysis.py [FOLDER] [--rounds 5]

FOLDER holds cases.jsonl and catalogs/, with the TPC-DS queries as the suite `tpcds`. Neither side keeps anything of one
query for the next but its catalog. Ours finds the roles too, and builds the public analysis.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from sqlglot.lineage import lineage
from sqlglot.schema import MappingSchema

from lineage import Catalog, analyze

Case = dict[str, Any]

DEFAULT_FOLDER = Path("..", "shared", "accuracy", "cases")


@cache
def load_schema(path: Path, dialect: str) -> MappingSchema:
    tables = json.loads(path.read_text())["tables"]
    return MappingSchema({name.rsplit(".", 1)[1]: columns for name, columns in tables.items()}, dialect=dialect)


load_catalog = cache(Catalog.load)


def ours(case: Case, catalog: Path) -> None:
    analysis = analyze(case["sql"], case["dialect"], load_catalog(catalog), case["database"], case["search_path"])
    if analysis.to_dict()["coverage"] != "complete":
        raise SystemExit(f"{case['id']} was not analysed completely")


def theirs(case: Case, catalog: Path) -> None:
    lineage(None, case["sql"], schema=load_schema(catalog, case["dialect"]), dialect=case["dialect"])


def median_ms(run: Callable[[Case, Path], None], cases: list[Case], folder: Path) -> float:
    times = []
    for case in cases:
        catalog, started = folder / "catalogs" / f"{case['catalog']}.json", time.process_time()
        run(case, catalog)
        times.append(time.process_time() - started)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=DEFAULT_FOLDER)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not (args.folder / "cases.jsonl").is_file():
        if args.folder != DEFAULT_FOLDER:
            parser.error(f"{args.folder} has no cases.jsonl")
        print("Not run: the TPC-DS queries are not part of the project. Give the folder that holds them.")
        return
    lines = (args.folder / "cases.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if case["suite"] == "tpcds"]
    rounds = [[median_ms(run, cases, args.folder) for run in (ours, theirs)] for _ in range(args.rounds)]
    ratios = [mine / other for mine, other in rounds]
    mine, other = map(statistics.median, zip(*rounds, strict=True))
    print(f"{len(cases)} TPC-DS queries, median CPU time: analyze {mine:.2f} ms, sqlglot.lineage {other:.2f} ms")
    print(f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f} over {args.rounds} rounds)")


if __name__ == "__main__":
    main()
