"""Which routines can be taken as built in: they read no table, so all that bears on a result is in its arguments."""

from __future__ import annotations

from lineage.analysis.repair.keywords import words
from lineage.model.routines import BUILT_IN, Routine

# Their compiled functions that are not IMMUTABLE only draw random numbers, or read a setting or the server's counters.
# dblink, pageinspect and xml2, for example, are not here, since theirs run queries and read tables.
_WITHOUT_QUERIES = words(
    """bloom btree_gin btree_gist citext cube dict_int dict_xsyn earthdistance fuzzystrmatch h3 h3_postgis hll hstore
    intagg intarray ip4r isn ltree pg_buffercache pg_stat_statements pg_trgm pg_uuidv7 pgcrypto postgis postgis_raster
    postgis_sfcgal seg sslinfo tdigest unaccent uuid-ossp vector"""
)
_RANDOM_NUMBERS = ("tablefunc", "normal_rand")
_COMPILED = ("c", "internal")


def is_pure(routine: Routine) -> bool:
    is_listed = routine.extension in _WITHOUT_QUERIES or (routine.extension, routine.name.name) == _RANDOM_NUMBERS
    if routine.extension == BUILT_IN:
        return True
    if routine.kind == "aggregate":  # The catalog calls every aggregate immutable and internal, whatever it runs.
        return is_listed
    if routine.language in _COMPILED:
        return is_listed or routine.volatility == "immutable"
    return is_listed and routine.volatility == "immutable"
