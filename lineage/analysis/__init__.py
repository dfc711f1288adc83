"""Column lineage from SQL text and a catalog. It does no I/O but to read a catalog file, and alone imports sqlglot.

tokens, repair/, parse       text to sqlglot's tree
resolve/, environment        one pass over that tree, which finds every name
statements, create, ddl      the statements around queries, and their changes to the catalog
declarations/                the routines, triggers, keys and policies that DDL declares
effects/                     what a table's triggers, rules, keys, policies and defaults add to a statement
routines/, constants         the bodies of functions and procedures, and the literals that decide what they run
deadline                     when routines stop being followed, so that the rest is done in time
observing/                   what each name stands for and what the engine would refuse, for `check`
report                       the public analysis
one_pass                     all of the above, for one statement or routine
analyzer, scripts, files     the entry points
catalog_file, dumps          a catalog from JSON, or from DDL
"""

from lineage.analysis.analyzer import analyze_routine, analyze_statement
from lineage.analysis.catalog_file import Catalog, CatalogError
from lineage.analysis.invocation import LoneDefinition, LoneTrigger
from lineage.analysis.scripts import analyze, analyze_script
from lineage.model.analysis import Analysis

__all__ = [
    "Analysis",
    "Catalog",
    "CatalogError",
    "LoneDefinition",
    "LoneTrigger",
    "analyze",
    "analyze_routine",
    "analyze_script",
    "analyze_statement",
]
