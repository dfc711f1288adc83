"""Which part may import which. The layers keep the relay light, and the pure parts free of I/O."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# These put the others together, and may import anything.
WIRING = {"gateway.__main__", "gateway.cli", "gateway.commands", "gateway.config", "gateway.demo", "gateway.serve"}
WIRING |= {"gateway.doctor", "gateway.logs", "gateway.settings", "gateway.wiring"}
RELAY_IMPORTS = "gateway.attribution gateway.figures gateway.offload gateway.sockets "
RELAY_IMPORTS += "lineage.capture lineage.journal lineage.sqltext"
# Besides these, every part may import `lineage.model` and `lineage_client`,
# and every part of `gateway` may import `gateway.errors`.
ALLOWED = {
    "gateway.api": "gateway.attribution gateway.figures gateway.jwt_settings gateway.tokens "
    "lineage.service lineage.traces",
    "gateway.postgres": RELAY_IMPORTS,
    "gateway.trino": RELAY_IMPORTS,
    "gateway.run_sql": "gateway.api lineage.sqltext",
    "gateway.terminal": "lineage.sqltext",
    "gateway.tokens": "gateway.jwt_settings",
    "lineage.__init__": "lineage.analysis",
    "lineage.service": "lineage.catalog lineage.check lineage.database lineage.graph lineage.journal lineage.recording "
    "lineage.sqltext lineage.stamps lineage.store",
    "lineage.check": "lineage.analysis lineage.catalog lineage.recording lineage.session lineage.sqlfiles "
    "lineage.sqltext",
    "lineage.recording": "lineage.analysis lineage.capture lineage.catalog lineage.journal lineage.labels "
    "lineage.session lineage.sqltext lineage.store",
    "lineage.export": "lineage.sqltext lineage.store",
    "lineage.store": "lineage.database lineage.graph lineage.traces",
    "lineage.graph": "lineage.database",
    "lineage.stamps": "lineage.catalog lineage.store",
    "lineage.analysis": "lineage.catalog lineage.session lineage.sqlfiles lineage.sqltext",
    "lineage.session": "lineage.catalog lineage.sqltext",
    "lineage.catalog": "lineage.sqltext",
    "lineage.sqlfiles": "lineage.sqltext",
    "lineage.labels": "lineage.sqltext",
    "lineage.traces": "lineage.labels",
    "lineage.journal": "lineage.capture",
}
PURE = (
    "gateway.postgres.tracker",
    "gateway.trino.tracker",
    "lineage.analysis",
    "lineage.catalog.definitions",
    "lineage.catalog.entries",
    "lineage.catalog.history",
    "lineage.graph",
    "lineage.recording.resolution.step",
    "lineage.session",
    "lineage.labels",
    "lineage.sqltext",
    "lineage.traces",
)
INPUT_AND_OUTPUT = {"asyncio", "asyncpg", "httpx", "socket", "sqlite3", "ssl", "subprocess", "time", "trino"}


def imports():
    """Every (module, imported name) of the source, imports inside functions included."""
    for path in sorted([*ROOT.glob("gateway/**/*.py"), *ROOT.glob("lineage/**/*.py")]):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def part(name):
    return ".".join(name.split(".")[:2])


def library(name):
    return name.partition(".")[0]


def may_import(importer, imported):
    open_to_all = {"lineage.model", "gateway.errors"} if library(importer) == "gateway" else {"lineage.model"}
    return importer in WIRING or imported in {importer, *open_to_all, *ALLOWED.get(importer, "").split()}


IMPORTS = list(imports())


def test_each_part_imports_only_the_parts_below_it():
    ours = {(module, part(name)) for module, name in IMPORTS if library(name) in ("gateway", "lineage")}
    assert len(ours) > 100
    assert sorted(pair for pair in ours if not may_import(part(pair[0]), pair[1])) == []


def test_no_parts_import_each_other_in_a_cycle():
    imported = defaultdict(set)
    for module, name in IMPORTS:
        if library(name) in ("gateway", "lineage") and part(name) != part(module):
            imported[part(module)].add(part(name))
    assert len([*TopologicalSorter(imported).static_order()]) > 20  # raises a CycleError that names the cycle


def test_only_the_store_runs_sql_on_the_store():
    runs_sql = re.compile(r"\btx\.(rows?|value|column|mapping|run|many|load|script)\(")
    sources = [*ROOT.glob("gateway/**/*.py"), *ROOT.glob("lineage/**/*.py")]
    assert {path.relative_to(ROOT).parts[1] for path in sources if runs_sql.search(path.read_text())} == {"store"}


def test_only_the_analysis_imports_the_parser():
    assert {part(module) for module, name in IMPORTS if library(name) == "sqlglot"} == {"lineage.analysis"}


def test_the_pure_parts_use_no_socket_and_no_clock():
    assert [pair for pair in IMPORTS if pair[0].startswith(PURE) and library(pair[1]) in INPUT_AND_OUTPUT] == []


@pytest.mark.parametrize(
    ("program", "never"),
    [
        (
            "import gateway.serve.relay, gateway.postgres.relay, gateway.trino.relay",
            {"sqlglot", "pydantic", "sqlite3", "asyncpg", "lineage.database", "lineage.analysis"},
        ),
        ("import gateway.api.app, gateway.wiring", {"sqlglot", "lineage.analysis"}),
        ("import gateway.cli; gateway.cli.run(['--help'])", {"sqlglot", "pydantic", "rich", "httpx", "asyncio"}),
        ("from lineage import label, Client", {"sqlglot", "pydantic", "gateway", "lineage.store"}),
    ],
    ids=["relay", "api", "help", "agent"],
)
def test_a_process_loads_only_what_it_needs(program, never):
    loaded = subprocess.check_output([sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"], text=True)
    assert never & set(loaded.splitlines()[-1].split()) == set()
