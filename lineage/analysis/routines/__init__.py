"""What a routine reads, writes and returns, found by running its body on lineage in place of data.

syntax, bodies                    a body's statements, whatever its language
plpgsql, declarations, trino      a body's text to statements
variables                         names, and what each variable may hold
embedded, dynamic, created        the SQL inside a body, and the relations that it makes
repeats                           SQL that a loop comes to again
assignments, paths, loops         what statements do to variables, and the order in which they may run
listings                          the loops whose rows are known
interpreter                       a whole body: branches, handlers and results
arguments, runner                 one call: its arguments, its environment and its limits
summaries                         calls that are made again, and recursion
"""
