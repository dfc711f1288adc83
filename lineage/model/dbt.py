"""dbt's temporary table names. This is the only module that knows how they are spelled and what a rename of one means.

dbt rebuilds the model `orders` without ever leaving the name empty:

    CREATE TABLE orders__dbt_tmp AS SELECT ...;
    ALTER TABLE orders RENAME TO orders__dbt_backup;
    ALTER TABLE orders__dbt_tmp RENAME TO orders;
    DROP TABLE orders__dbt_backup;

Its user thinks of all three tables as `orders`, so lineage is reported under that name.
"""

from __future__ import annotations

import re

_SUFFIX = re.compile(r"(?<=\S)__dbt_(?:tmp|backup)\d*\b")  # Some adapters add a number.
_STAGING_COLUMN = re.compile(r"dbt_(?:change_type|unique_key(?:_\d+)?)")


def model_name(text: str) -> str:
    """A name, or a whole statement, with each of dbt's temporary names turned into the name of its model."""
    return _SUFFIX.sub("", text) if "__dbt_" in text else text


def is_temporary_name(name: str) -> bool:
    return model_name(name) != name


def is_staging_column(column: str) -> bool:
    """Whether it is one by which a snapshot's working table steers the MERGE, and which the snapshot never gets."""
    return _STAGING_COLUMN.fullmatch(column) is not None


def is_swap_step(old: str, new: str) -> bool:
    """Whether a rename only moves a table between the names of one model."""
    return model_name(old) == model_name(new)


def swaps_in(old: str, new: str | None) -> bool:
    """Whether a rename gives a table the name of its model, which ends the build."""
    return new == model_name(old)


def is_test(node_id: str) -> bool:
    """Whether the id in one of dbt's query comments, such as `test.shop.unique_orders_id`, is that of a test."""
    return node_id.startswith(("test.", "unit_test."))
