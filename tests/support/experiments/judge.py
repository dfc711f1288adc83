"""Hold an analysis against what the experiments show.

| The experiment shows                    | The analysis must have                                           |
| A table's rows changed                  | That table in `writes`                                           |
| Text from a column arrived in an output | That column in the output's `inputs`                             |
| An output changed in any other way      | That column in the output's `inputs`, or with a role in `sources` |

A file of cases is a set-up script, and then statements, each after `-- case: NAME [as=ROLE] [gap]`. Give a case a few
rows that take every branch, and an ORDER BY wherever order matters. Each run is rolled back.
"""

import re
from contextlib import contextmanager
from typing import NamedTuple

from lineage.analysis import Catalog, analyze_script
from lineage.catalog.export import read_catalog
from tests.support.engines import fresh_database
from tests.support.experiments.laboratory import Case, Laboratory

ROLES = ("filter_columns", "join_columns", "group_columns", "sort_columns")
LEAST_SUPPORT = 0.85  # Branches that the data never takes make some claims that no experiment can show.


class Verdict(NamedTuple):
    gaps: list
    missed: list
    claims: dict  # whether an experiment supports each

    @property
    def unsupported(self):
        return sorted(claim for claim, holds in self.claims.items() if not holds)


class Judge:
    def __init__(self, connection, catalog):
        self.laboratory = Laboratory(connection)
        self.catalog = catalog

    def verdict(self, case):
        script = f"SET ROLE {case.role or 'postgres'}; {case.sql}"
        record = analyze_script(script, catalog=self.catalog)[-1].to_dict()
        return Verdict(record["gaps"], *compare(record, self.laboratory.truth(case), self.laboratory))


@contextmanager
def judge(server, setup):
    """The analysis sees the catalog as it is read from the server."""
    with fresh_database(server) as database, database.connect() as connection:
        connection.execute(setup.encode())
        connection.execute("SET jit = off")
        yield Judge(connection, Catalog.from_dict(read_catalog(database.url)))


def support(verdicts):
    claims = [holds for verdict in verdicts for holds in verdict.claims.values()]
    return sum(claims) / len(claims)


def compare(record, truth, laboratory):
    """What the record misses, and what it claims with and without the experiment's support."""

    def inputs(output):
        return {laboratory.name(one["dataset"], one["column"]) for one in output["inputs"]}

    claimed = dict(enumerate(map(inputs, record["returning"] if record["target"] else record["column_lineage"])))
    for write in record["writes"]:
        for output in write["column_lineage"]:
            claimed.setdefault(laboratory.name(write["dataset"], output["output"]), set()).update(inputs(output))
    roles = {laboratory.name(s["dataset"], column) for s in record["sources"] for role in ROLES for column in s[role]}
    writes = {laboratory.name(write["dataset"]) for write in record["writes"]}

    def reach(new):
        """A column that the statement wrote and then read passes its own inputs on."""
        found = set()
        while new:
            found |= new
            new = {cause for column in new for cause in claimed.get(column, ())} - found
        return found

    missed = {f"writes {table}" for table in truth.written - writes}
    for place, causes in truth.depends:
        if not causes & reach(claimed.get(place, set()) | (set() if (place, causes) in truth.flows else roles)):
            missed.add(f"{place} <- {'|'.join(sorted(causes))}")
    seen = {(place, cause) for place, causes in truth.depends for cause in causes}
    claims = {f"{p} <- {c}": (p, c) in seen for p, causes in claimed.items() for c in causes if c not in claimed}
    claims |= {f"role {column}": any(cause == column for _, cause in seen) for column in roles}
    claims |= {f"writes {table}": table in truth.written for table in writes}
    return sorted(missed), claims


def read_cases(text):
    setup, *parts = re.split(r"^-- case: *", text, flags=re.M)
    cases = []
    for part in parts:
        head, statement = part.split("\n", 1)
        name, *flags = head.split()
        role = next((flag[3:] for flag in flags if flag.startswith("as=")), None)
        cases.append(Case(name, statement.strip(), role, "gap" in flags))
    return setup, cases
