"""From PostgreSQL's DDL to the logic that it declares, so that later statements of a script or a transaction know it.

edits                      the logic of the tables that one statement changes
columns, alterations       what CREATE TABLE and ALTER TABLE say of defaults, generated columns, keys and parents
attachments                triggers, rules and policies
routines, operators        functions and procedures; aggregates, operators, casts, domains and event triggers
composites                 composite types
extensions                 the functions of common contrib modules
dependants                 what a rename or a drop does to the logic of other tables
statements                 tells the statements apart
"""
