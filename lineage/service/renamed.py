"""What a table or a column is called now, for someone who asks for it by the id that it had before a rename."""

from __future__ import annotations

from lineage.model.errors import NotFound
from lineage.model.filters import Name
from lineage.model.names import split_dotted
from lineage.store.former_names import names_since
from lineage.store.graph.reader import Reader
from lineage_client.graph.ids import name_of, type_of

_PARTS = {"dataset": 4, "column": 5}


def explained(reader: Reader, node: str, error: NotFound) -> NotFound:
    """The error itself, unless the node goes on under another name that the viewer may see."""
    parts = split_dotted(name_of(node)) if ":" in node else []
    if not parts or len(parts) != _PARTS.get(type_of(node)):
        return error
    later = names_since(reader.tx, Name(tuple(parts[:4]), *parts[4:]), 0)
    found = sorted(reader.nodes([f"{type_of(node)}:{name}" for name in later]))
    if len(found) != 1:  # A name that several tables had in turn leads to no one of them.
        return NotFound(str(error), suggestions=found) if found else error
    return NotFound(f"{name_of(node)} has been renamed to {name_of(found[0])}.", suggestions=found, renamed_to=found[0])
