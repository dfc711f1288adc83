"""What each name meant when a statement ran.

`history` holds committed definitions with the times from which they are valid, and `overlay` what one session alone
sees. A `moment` is the two together at one time, and `changes` replays DDL onto it. `postgres` and `trino` read an
engine's catalog, `live` and `pacing` decide when, and `export` reads a whole one for the command line.
"""
