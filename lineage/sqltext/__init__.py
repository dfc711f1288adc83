"""Reads SQL text without a parser: splits it, names its session commands, and takes out literals and secrets.

Nothing here does I/O or raises on any text, and time is linear in the text.

    patterns, lexer, lists     tokens, and the runs of a bulk load that need none
    literals, cursor           the values of tokens, and a position among them
    splitting                  where statements end
    commands, parameters       transaction, session and wrapper statements
    shapes, quiet              the form that statements share when they differ only in literals
    messages, templates        the above put together, and the cache in front of it
    outlines                   the little that the relay needs, at the speed of a regex
    secrets                    what must not be written down
"""

from lineage.sqltext.lexer import Token, has_too_many_tokens, tokens
from lineage.sqltext.literals import name_value, parse_search_path, string_value
from lineage.sqltext.outlines import outline
from lineage.sqltext.secrets import mask_secrets, may_hold_secret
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
    Form,
    Housekeeping,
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
    Use,
    is_session,
)

__all__ = [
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
    "Form",
    "Housekeeping",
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
    "Use",
    "has_too_many_tokens",
    "is_session",
    "mask_secrets",
    "may_hold_secret",
    "name_value",
    "outline",
    "parse_search_path",
    "statements",
    "string_value",
    "tokens",
    "without_literals",
]
