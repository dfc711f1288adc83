"""An audit as a file for a spreadsheet. The route and the command write the same bytes."""

from __future__ import annotations

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import convert

from lineage.model.audit import Access, BlindSpot
from lineage.model.lineage import Json

HIDDEN = "(hidden)"
_COLUMNS = (*Access.__struct_fields__, "blind_spot")
# A spreadsheet runs a cell that starts so as a formula, and some do after blanks, or with the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def csv_chunks(pages: Iterable[Json]) -> Iterator[bytes]:
    """Without the byte order mark, Excel would not read the text as UTF-8."""
    yield BOM_UTF8 + _lines([_COLUMNS], csv.QUOTE_MINIMAL)
    first: Json = {}
    for page in pages:
        first = first or page
        yield _lines(map(_access_row, page["accesses"]))
    # The file is handed on by itself, so it must say what it may leave out.
    yield _lines(
        _row({"query_id": each.query_id, "how": "unknown", "blind_spot": f"{each.code}: {each.detail}"})
        for each in _blind_spots(first)
    )


def _blind_spots(page: Json) -> Iterator[BlindSpot]:
    yield from convert(page["blind_spots"], list[BlindSpot])
    if page["blind_spots_truncated"]:
        yield BlindSpot("truncated", "there are more blind spots, which an audit of a shorter time shows")
    if page["pending"]:
        yield BlindSpot("pending", "some statements are not recorded yet")
    yield from (BlindSpot("warning", text) for text in page["warnings"])


def _access_row(access: Json) -> list[Any]:
    cells = access | {
        "agent_pipeline": ",".join(access["agent_pipeline"]),
        "column": access["column"] or HIDDEN,
        "through": " > ".join(name or HIDDEN for name in access["through"]),
        "inferred": "true" if access.get("inferred") else "false",
    }
    return _row(cells)


def _row(cells: Json) -> list[Any]:
    return [_as_text(cells.get(name)) for name in _COLUMNS]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _lines(rows: Iterable[Sequence[Any]], quoting: Any = csv.QUOTE_NONNUMERIC) -> bytes:
    """Every text is quoted, so that it stays one cell where the spreadsheet splits lines at semicolons too."""
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue().encode(errors="replace")
