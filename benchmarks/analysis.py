"""First analysis of a call into a 500-line procedure, and of TPC-DS queries beside `sqlglot.lineage`.

    python benchmarks/analysis.py [FOLDER] [--rounds 5]

FOLDER holds cases.jsonl and catalogs/, with the TPC-DS queries as the suite `tpcds`. Neither side keeps anything of one
query for the next but its catalog. Ours finds the roles too, and builds the public analysis.
"""

from __future__ import annotations

import argparse
import gc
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
PROCEDURE_STEPS = 25
PROCEDURE_STEP = """\
  INSERT INTO stage_{next} (id, region, amount, sold)
  SELECT s.id, upper(m.region), s.amount * 1.2, date_trunc('month', s.sold)
  FROM stage_{step} s JOIN mart_{step} m ON m.id = s.id
  WHERE s.sold > now() - interval '7 days' AND s.note IS NOT NULL;
  GET DIAGNOSTICS n = ROW_COUNT;
  FOR r IN SELECT region, sum(amount) AS amount FROM stage_{next} GROUP BY 1 LOOP
    CONTINUE WHEN r.amount IS NULL;
    total := coalesce(total, 0) + r.amount;
    IF r.amount > 1000 THEN
      label := 'large ' || r.region;
    ELSE
      label := 'small';
    END IF;
    BEGIN
      UPDATE mart_{next} SET amount = total, note = label WHERE region = r.region;
    EXCEPTION WHEN check_violation THEN
      RAISE NOTICE 'skipped %: %', r.region, SQLERRM;
    END;
  END LOOP;
  EXECUTE format('DELETE FROM %I WHERE sold < $1', 'stage_{step}') USING current_date - n;
"""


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


def procedure_catalog(round_: int) -> Catalog:
    """Each round has another text, so that none finds its body parsed."""
    body = f"DECLARE r record; n int := {round_}; total numeric; label text;\nBEGIN\n"
    body += "".join(PROCEDURE_STEP.format(step=step, next=step + 1) for step in range(PROCEDURE_STEPS)) + "END"
    columns = {"id": "integer", "region": "text", "amount": "numeric", "sold": "date", "note": "text"}
    tables = {
        f"shop.public.{name}_{step}": columns for name in ("stage", "mart") for step in range(PROCEDURE_STEPS + 1)
    }
    routine = {"kind": "procedure", "language": "plpgsql", "body": body}
    return Catalog.from_dict({"tables": tables, "routines": {"shop.public.nightly": [routine]}})


def time_procedure(rounds: int) -> None:
    analyze("SELECT abs(1)")  # What loads on first use is not part of a call.
    gc.freeze()  # The recorder's analysing process sets its collector like this too.
    gc.set_threshold(50_000)
    times = []
    for catalog in map(procedure_catalog, range(rounds)):
        started = time.process_time()
        found = analyze("CALL nightly()", catalog=catalog).lineage
        times.append(time.process_time() - started)
        if found.gaps:
            raise SystemExit(f"the procedure was not analysed completely: {found.gaps[0].detail}")
    lines = PROCEDURE_STEPS * PROCEDURE_STEP.count("\n")
    print(f"first call into a procedure of {lines} lines, median CPU time: {1000 * statistics.median(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=DEFAULT_FOLDER)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    time_procedure(args.rounds)
    if not (args.folder / "cases.jsonl").is_file():
        if args.folder != DEFAULT_FOLDER:
            parser.error(f"{args.folder} has no cases.jsonl")
        print(
            "The TPC-DS queries were not run, since they are not part of the project. Give the folder that holds them."
        )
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
