"""An audit as a file for a spreadsheet. The route and the command write the same bytes."""

from __future__ import annotations

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lineage.model.audit import Access
from lineage.model.lineage import Json

HIDDEN = "(hidden)"
_COLUMNS = Access.__struct_fields__
# A spreadsheet runs a cell that starts so as a formula, and some do after blanks, or with the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def csv_chunks(pages: Iterable[Json]) -> Iterator[bytes]:
    """Without the byte order mark, Excel would not read the text as UTF-8."""
    yield BOM_UTF8 + _lines([_COLUMNS], csv.QUOTE_MINIMAL)
    for page in pages:
        # Every text is quoted, so that it stays one cell where the spreadsheet splits lines at semicolons too.
        yield _lines(map(_row, page["accesses"]), csv.QUOTE_NONNUMERIC)


def _row(access: Json) -> list[Any]:
    cells = access | {
        "agent_pipeline": ",".join(access["agent_pipeline"]),
        "column": access["column"] or HIDDEN,
        "through": " > ".join(name or HIDDEN for name in access["through"]),
        "inferred": "true" if access.get("inferred") else "false",
    }
    return [_as_text(cells[name]) for name in _COLUMNS]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _lines(rows: Iterable[Sequence[Any]], quoting: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue().encode(errors="replace")
