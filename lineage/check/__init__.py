"""What a migration would break. Its DDL is applied to a copy of the catalog, and all that is live is resolved again.

In the caller's process, which never parses SQL:

    values          what goes to the checker, and what comes back
    concern         which statements are worth resolving, told by their words
    sources         the catalog to start from
    process         starts the checker, and ends it if it takes too long

In the checker's process:

    child, checker  its entry, and the order of its work
    catalog_copy    the catalog before and after
    migration       the statements in turn, as one session
    step, ddl, table_ddl    one statement: what the analysis does not read in it, and whether it fits the catalog
    edits           what has been done so far, by which line, and which tables and columns are still the same ones
    dependants      the views, policies and the like that PostgreSQL will not leave without what they use
    comparison      one statement or definition, before and after
    recorded        a recorded statement's text, and the judgement of one that cannot be resolved again

This file imports nothing, so that the first four can be loaded without the parser.
"""
