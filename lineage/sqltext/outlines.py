"""A PostgreSQL text without the contents of its strings and comments, at the speed of one regex.

An agent's statements bring a new question and new words each time, around SQL that the relay has read before:

    /*user_question='Why?'*/ SELECT a FROM t WHERE b = 'x'      these two have one outline, so they hold the same
    /*user_question='How?'*/ SELECT a FROM t WHERE b = 'yz'     statements, and neither holds a secret if one does not

The pattern is rough, and would take the `'x'` in `$$'x'$$` for a string. `is_reliable` says where it has made no such
mistake. Strings are standard ones here, in which a backslash is an ordinary character.
"""

from __future__ import annotations

import re

from lineage.sqltext.patterns import FLAT_COMMENT_BODY
from lineage.sqltext.secrets import may_hold_secret, mentions_secret

# Group 1 is the first character of a string or comment, and group 2 the rest. Starting with one character class lets
# the regex engine skip ahead. A string with a backslash is left in, since its end depends on its prefix.
# A leading `lineage.` stays in group 1, since `set_config('lineage.note', 'x', false)` hides nothing and others may.
_CONTENT = re.compile(
    rf"(['/-](?:(?<=')lineage\.)?+)((?<=['.])[^'\\]*+'|(?<=/)\*{FLAT_COMMENT_BODY}\*/|(?<=-)-[^\n\r]*+)".encode()
)
_EMPTIED = {b"'": b"''", b"'lineage.": b"'lineage.'", b"/": b"/**/", b"-": b"--"}
# In the code between them: the start of a string or comment that the pattern could not end, or of a dollar quote.
_MISREAD = re.compile(rb"'|/\*|\$(?![0-9])")


def outline(text: bytes) -> bytes | None:
    """None if the text has no string or comment, or one that mentions a secret."""
    parts = _CONTENT.split(text)
    if len(parts) == 1 or 0 in text or mentions_secret(b"'".join(parts[2::3])):
        return None
    del parts[2::3]
    return b"\0".join(parts)


def is_reliable(text: bytes) -> bool:
    """Whether all texts with this one's outline have the same tokens but for those contents, and nothing to mask."""
    if any(_MISREAD.search(code) or code.count(b'"') % 2 for code in _CONTENT.split(text)[::3]):
        return False
    return not may_hold_secret(_CONTENT.sub(lambda found: _EMPTIED[found[1]], text))
