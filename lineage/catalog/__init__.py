"""The engines' own definitions, with the times at which they held.

entries                        what a name stands for
masking, sharing               an entry without its literals, and one that shares its parts with others
definitions                    the analysis's questions, answered from entries
history                        every committed entry, with the time from which it holds
postgres, trino                one reading of an engine's catalog
postgres_reading               its steps, which ask *_listing what has changed, and *_relations and the others for that
*_login, *_access, *_prepared  the connections for that: to which host, how many, and when
postgres_database              from one database's readings to the history
live, live_*, pacing           when to read again, and how long to wait
export                         a whole catalog for the command line
constraints                    NOT NULL and unique indexes, for `check`

The first four do no I/O. What one session alone can see is in `lineage.session`.
"""
