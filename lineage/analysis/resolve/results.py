"""The types of the results that can hold rows, arrays or maps, or that decide which side of a USING is taken."""

from __future__ import annotations

from collections.abc import Callable

from lineage.analysis.repair.keywords import words
from lineage.analysis.types import BIGINT, INTEGER, NUMERIC, TEXT, Type, array_of, common_type

Types = list[Type | None]


def _member(data_type: Type | None, at: int) -> Type | None:
    return data_type.members[at][1] if data_type and data_type.members else None


def _row(*members: Type | None) -> Type:
    return Type("row", tuple((None, member) for member in members))


def _map(key: Type | None, value: Type | None) -> Type:
    return Type("map", ((None, key), (None, value)))


def _truncated(types: Types) -> Type | None:
    name = types[1] and types[1].name if len(types) > 1 else None
    return Type("timestamptz" if name == "date" else name) if name else None


def _sum(types: Types) -> Type | None:
    name = types[0] and types[0].name
    return BIGINT if name in ("int2", "int4") else NUMERIC if name in ("int8", "numeric") else None


_SCALAR = Type("unknown")  # some type that is no row
_RULES: list[tuple[str, Callable[[Types], Type | None]]] = [
    (
        """any_value arbitrary array_append array_cat array_distinct array_except array_intersect array_remove
        array_replace array_sort array_union filter first_value json_populate_record json_populate_recordset
        jsonb_populate_record jsonb_populate_recordset lag last_value lead map_concat map_filter map_union max_by min_by
        nth_value nullif reverse shuffle slice trim_array try""",
        lambda types: types[0],
    ),
    ("max min generate_series", lambda types: types[0] and types[0]._replace(modifiers=())),
    ("coalesce concat greatest least", common_type),
    ("if", lambda types: common_type(types[1:] or types)),
    ("sum", _sum),
    ("date_trunc", _truncated),
    ("date to_date", lambda _: Type("date")),
    ("extract", lambda _: NUMERIC),
    ("date_part", lambda _: Type("float8")),
    ("array_agg repeat", lambda types: array_of(types[0])),
    ("element_at unnest flatten", lambda types: _member(types[0], -1)),
    ("transform", lambda types: array_of(types[-1])),
    ("map_keys", lambda types: array_of(_member(types[0], 0))),
    ("map_values", lambda types: array_of(_member(types[0], -1))),
    ("map_entries", lambda types: array_of(_row(_member(types[0], 0), _member(types[0], -1)))),
    ("zip", lambda types: array_of(_row(*(_member(each, 0) for each in types)))),
    ("map", lambda types: _map(_member(types[0], 0), _member(types[-1], 0))),
    ("map_agg", lambda types: _map(types[0], types[-1])),
    ("transform_values", lambda types: _map(_member(types[0], 0), types[-1])),
    (
        "histogram map_from_entries map_zip_with multimap_agg split_to_map split_to_multimap transform_keys",
        lambda _: _map(None, None),
    ),
    (
        "regexp_extract_all regexp_split regexp_split_to_array sequence split string_to_array",
        lambda _: array_of(_SCALAR),
    ),
    ("btrim lower upper", lambda _: TEXT),
    ("length", lambda _: INTEGER),
]
_BY_NAME = {name: rule for names, rule in _RULES for name in words(names)}
_COUNTS = words("count dense_rank rank row_number")


def result_type(function: str, arguments: Types) -> Type | None:
    if function in _COUNTS:
        return BIGINT
    rule = _BY_NAME.get(function)
    return rule(arguments) if rule and arguments else None


def literal_type(text: str) -> Type | None:
    if not text.isdigit():
        return NUMERIC if text else None
    return INTEGER if len(text) < 10 else BIGINT
