"""The comment that an instrumented driver puts in front of a message. It is no part of the SQL that was written."""

from __future__ import annotations

import re
from typing import NamedTuple

from lineage_client.contexts import COMMENT_END, COMMENT_START

# It counts only at the very start, where nothing that a model wrote can come before it. For a server-side cursor,
# psycopg and psycopg2 put their own words first: `DECLARE "name" CURSOR FOR /*lineage='context',...*/ SELECT ...`.
_CONTEXT_COMMENT = re.compile(
    r'(?:DECLARE (?:"[^"]*+")++ (?:(?!FOR )[A-Z]++ )++FOR )?'
    rf"(?P<comment>{re.escape(COMMENT_START)}(?P<pairs>[\w',=.+~-]*+){re.escape(COMMENT_END)})"
)


class Separated(NamedTuple):
    pairs: str  # the comment's labels, still encoded; empty if there was no comment
    sql: str


def separate_context(text: str) -> Separated:
    if match := _CONTEXT_COMMENT.match(text):
        return Separated(match["pairs"], text[: match.start("comment")] + text[match.end("comment") :])
    return Separated("", text)
