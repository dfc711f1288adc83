"""Why two statements, or two answers, gave different results.

`comparison` is the entry, and loads each of the two as a `side`. `aspects` compares their lineage and their sessions,
with `wording` to read their SQL. `blind_spots` names what may differ although no aspect shows it.
"""
