"""Any text is read without an error, and every short cut agrees with the full reading."""

from lineage.sqltext import classify, mask_secrets, may_hold_secret, statements, tokens
from lineage.sqltext.messages import Message
from tests.support.sqltexts import SOUP

MODES = [("postgres", False), ("postgres", True), ("trino", False)]
WORDS = [*SOUP, "), (", "now()", "f(1)", '"q 1"', "values (", "cast(2 as t)", "c1", "c2", "'a b'", " as "]
BULK = " " * 32_000  # Long lists are looked for in long texts only.


def check(data):
    if not data:
        return
    mode = MODES[data[0] % len(MODES)]
    text = "".join(chr(byte) if byte < 128 else WORDS[(byte - 128) % len(WORDS)] for byte in data[1:])
    text += BULK * (data[0] > 127)
    plain, elided = tokens(text, *mode), tokens(text, *mode, elide=True)
    assert _unspaced(token.text for token in plain) == _unspaced(token.text for token in elided) == _unspaced([text])
    assert {token for token in elided if token.kind != "elided"} <= set(plain), "a run ends inside a token"
    assert _names(plain) <= _names(elided) or data[0] <= 127 or "::" in text, "a name is lost in a run"
    expected = Message(text, *mode).statements()
    for _ in range(2):  # the second time from the cache
        assert tuple(statements(text, *mode)) == expected
    assert list(classify(text, *mode)) == [(each.command, each.form.session_or_catalog) for each in expected]
    masked = mask_secrets(text, *mode)
    assert len(statements(masked, *mode)) == len(expected)
    assert masked == text or may_hold_secret(text.encode(errors="replace"))


def _unspaced(texts):
    return "".join("".join(texts).split())


def _names(found):
    constants = {"null", "true", "false", "default", "date", "time", "timestamp", "decimal", "double", "real"}
    return (
        {token.key or token.text for token in found if token.kind in ("word", "quoted")} - constants - {"uuid", "json"}
    )
