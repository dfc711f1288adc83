"""Respell a statement's tokens in the small part of SQL that sqlglot reads without loss.

Left to itself, sqlglot rejects some valid SQL, takes column names for keywords, and rewrites calls for other engines:
it turns the column in `date_trunc(unit, ts)` into a keyword. So every name reaches it quoted, every call is to a
function that it does not know, and syntax that it lacks becomes a call too, a *placeholder*.

`repair` writes the placeholders and `resolve` reads them. Take this statement, whose tokens count from 0:

    SELECT date_trunc(unit, ts)::date FROM events WHERE id > 7

1. `repair` respells it. Here `<x>` is a name that no keyword can match.

       SELECT #cast ( <date_trunc> ( <unit> , <ts> ) ) AS <> FROM <events> WHERE #condition ( <id> > 7 )

   The tree has no place for the type, so it goes to `RepairNotes.casts`, under 7, the position of the `::`. The
   `#cast` token carries that position. The empty alias and `#condition` carry the span of their original text.
2. sqlglot parses these tokens. To it, both `#cast` and `<date_trunc>` are an `exp.Anonymous`.
3. `resolve` walks the tree. `placeholder_of` tells it that the outer call is `Placeholder.CAST`, and `span_of` gives
   the position under which to find the type. For the inner call `parts_of` gives the name. The output's inputs are
   `unit` and `ts`, and the alias's span gives its `expression` from the original text.

Each module adds one part of the grammar to the class before it:

    output -> expressions -> calls -> windows -> reshaping -> relations -> queries -> writes
"""
