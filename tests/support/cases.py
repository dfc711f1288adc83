"""SQL fixture files. Each statement follows `-- case NAME [OPTION=VALUE,...]`, and `--> ` starts an expected line."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from lineage import Catalog

FOLDER = Path(__file__).parent.parent / "lineage" / "analysis" / "cases"


class Case(NamedTuple):
    sql: str
    options: dict
    expected: list


def read_cases(*files):
    for file in files:
        parts = re.split(r"^-- case (.+)\n", (FOLDER / f"{file}.sql").read_text(encoding="utf-8"), flags=re.MULTILINE)
        for header, body in zip(parts[1::2], parts[2::2], strict=True):
            name, *pairs = header.split()
            options = {key: value.split(",") for key, value in (pair.split("=") for pair in pairs)}
            sql, *expected = re.split(r"^--> ", body, flags=re.MULTILINE)
            case = Case(sql.strip().rstrip(";"), options, [line.strip() for line in expected])
            yield pytest.param(case, id=f"{file}-{name}")


def schema(name):
    return (FOLDER / "schemas" / f"{name}.sql").read_text(encoding="utf-8")


def summary(analysis):
    """An analysis as a case expects it: the target, the outputs in order, the roles that have columns, the gaps."""
    target = analysis["target"]
    lines = [f"{target['operation']} {target['table']}"] if target else []
    for output in analysis["column_lineage"]:
        inputs = sorted(f"{each['table']}.{each['column']}" for each in output["inputs"])
        lines.append(" ".join([f"{output['output']}:", *inputs]))
    for role in ("filter", "join", "group", "sort"):
        columns = [
            f"{source['table'].split('.')[-1]}.{column}"
            for source in analysis["sources"]
            for column in source[f"{role}_columns"]
        ]
        lines += [" ".join([f"{role}:", *sorted(columns)])] if columns else []
    return lines + [f"gap {gap['code']}" for gap in analysis["gaps"]]


def small_catalog():
    return Catalog.load(FOLDER / "schemas" / "reports.json")
