"""What PostgreSQL does beyond a statement's text, because of the logic of the tables that it reads and writes.

`resolve` turns each branch of a write into a `RowChange`, and `writes` takes that through the steps in PostgreSQL's
order: defaults, rules, a view's base table, policies, BEFORE triggers, generated columns, AFTER triggers, foreign keys.
Rules, triggers and keys make further writes, which come back here. So chains need no code of their own.

changes, evaluator         the values that pass between the steps, and the reading of a definition's SQL
writes, rows, truncation   the order of the steps: for a statement, for each of its rows, and for TRUNCATE
defaults, rules, views, policies, partitions, generated, keys
                           one step each
triggers                   which triggers fire; with conditions and builtin_triggers
inheritance                the writes that tables share with those that inherit from them
events                     event triggers, which DDL fires
lone_trigger, lone_definition
                           one trigger, policy, rule, generated column or default by itself, for the graph
"""
