"""One pass over a statement's tree, in the manner of PostgreSQL's own analyzer.

A scope is a list of visible items and a parent. Outputs are positional. Finding a column marks it as read, and the
clause being walked gives it its role. The tree is that of the respelled tokens; `repair` shows how to read it.
Each module adds one concern of the grammar to the class before it:

    columns -> user_routines -> strings -> calls -> operators -> expressions
    -> tables -> functions -> joins -> reshaping -> queries -> targets -> writes

`tables` and `targets` hand over to `effects` for what a table's own logic does.
"""
