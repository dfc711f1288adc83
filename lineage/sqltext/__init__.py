"""Reads SQL text without a parser: splits it, names its session commands, and takes out literals and secrets.

Nothing here does I/O or raises on any text, and time is linear in the text.

    patterns, lexer, lists    tokens, and the long lists of a bulk load, which need none
    chains                    the like arms of a long CASE, and the like terms of a long OR
    literals, cursor          the values of tokens, and a position among them
    context_comments          the labels that an instrumented driver puts in front of a message
    splitting                 where statements end
    commands, parameters      transaction, session and wrapper statements
    normalizer                the normal form that statements share when they differ only in literals
    catalog_queries           whether a query reads only the engine's own catalog
    messages, templates       the above put together, and the cache in front of it
    classification            the little that the relay needs, at the speed of a regex
    outlines                  what lets the relay know a text again when its strings and comments are new
    do_blocks                 the body of DO, without its values
    secrets                   what must not be written down
"""

from lineage.sqltext.chains import FOLD_MARK
from lineage.sqltext.classification import classify
from lineage.sqltext.do_blocks import with_hidden_body
from lineage.sqltext.lexer import Token, has_too_many_tokens, tokens
from lineage.sqltext.literals import name_value, parse_search_path, string_value
from lineage.sqltext.secrets import mask_secrets, may_hold_secret, with_known_literals
from lineage.sqltext.templates import statements, without_literals
from lineage.sqltext.values import (
    Begin,
    Close,
    Command,
    Commit,
    ConfigCall,
    Deallocate,
    Declare,
    Discard,
    Execute,
    ExecuteImmediate,
    Fetch,
    NormalForm,
    Prepare,
    PrepareTransaction,
    Release,
    Reset,
    Rollback,
    RollbackTo,
    Savepoint,
    Set,
    SetConfig,
    Statement,
    UntrackedCommand,
    Use,
    is_session,
)

__all__ = [
    "FOLD_MARK",
    "Begin",
    "Close",
    "Command",
    "Commit",
    "ConfigCall",
    "Deallocate",
    "Declare",
    "Discard",
    "Execute",
    "ExecuteImmediate",
    "Fetch",
    "NormalForm",
    "Prepare",
    "PrepareTransaction",
    "Release",
    "Reset",
    "Rollback",
    "RollbackTo",
    "Savepoint",
    "Set",
    "SetConfig",
    "Statement",
    "Token",
    "UntrackedCommand",
    "Use",
    "classify",
    "has_too_many_tokens",
    "is_session",
    "mask_secrets",
    "may_hold_secret",
    "name_value",
    "parse_search_path",
    "statements",
    "string_value",
    "tokens",
    "with_hidden_body",
    "with_known_literals",
    "without_literals",
]
