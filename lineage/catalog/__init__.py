"""What each name meant when a statement ran.

`history` holds committed definitions with the times from which they are valid, `overlay` what one session alone sees,
and `changes` replays DDL onto either; none of them does I/O. `postgres` and `trino` read an engine's catalog, `live`
decides when, and `export` reads a whole one for the command line.
"""
