"""The store's schema: a folder for each version, and in it a file for each part of that version.

The parts of a version run in the order of their names, in the one transaction that migrates the store:

    part_10_records.sql             DDL for both engines, in the conventions of `lineage.database.base`
    part_30_word_stems.sqlite.sql   DDL for one engine, `sqlite` or `postgres`
    part_40_edge_times.py           a module with `apply(tx)`, for rows that SQL alone cannot convert

Nothing lists the files, so to change the schema, add one to the newest folder if that version is unreleased, or else
start the next folder. A released folder never changes. A Python part therefore imports only the standard
library, its own folder and the types of a transaction, because the rest of the code describes the newest version.
"""
