"""Respell a statement's tokens in the small part of SQL that sqlglot reads without loss.

Left to itself, sqlglot rejects some valid SQL, takes column names for keywords, and rewrites calls for other engines:
it turns the column in `date_trunc(unit, ts)` into a keyword. So every name reaches it quoted, every call is to a
function that it does not know, and syntax that it lacks becomes a call too. `forms` lists those calls.
"""
