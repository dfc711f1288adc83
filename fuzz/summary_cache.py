"""The relay's cache of summaries never changes an answer: a text is summarised alike whatever was read before it."""

from gateway.postgres import summaries

# Each # becomes a digit, and differs between the two readings of a text.
STATEMENTS = (
    "WITH t# AS (SELECT * FROM pg_class) SELECT * FROM t#",
    'WITH "#"(a) AS (SELECT version()) TABLE "#"',
    "WITH a# AS (SELECT #) SELECT * FROM a# WHERE b = #",
    r'SELECT * FROM U&"\007#g_class"',
    r"SELECT set_config(E'\15#ineage.note', '#', false)",
    "SELECT set_config('lineage.note', $#, true)",
    "SELECT $a#$ ; $a#$ ; $a#$",
    "SELECT $é#$ ; $é#$ ; $é#$",
    "SELECT $\u00a0#$ ; $\u00a0#$ ; $\u00a0#$",
    "SELECT $#$ ; SELECT a#$#$ ; #e#",
    *("EXECUTE p#", "DEALLOCATE p#", "PREPARE p# AS SELECT #", "FETCH # FROM c#", "SET a# = #", "SELECT * FROM pg_#"),
)
PIECES = (" ", ";", "#", "'", '"', "$", "(", ")", "--", "/*", "*/", "\\", "E", "x", " password ", " FROM t#")


def check(data):
    """Each four bytes choose a statement, something to put into it and where, and two sets of digits."""
    summaries.clear_cache()
    texts = []
    for statement, piece, place, digits in zip(*(data[start::4] for start in range(4)), strict=False):
        pattern = STATEMENTS[statement % len(STATEMENTS)]
        if piece < 128:
            at = place % len(pattern)
            pattern = pattern[:at] + PIECES[piece % len(PIECES)] + pattern[at:]
        texts += _with_digits(pattern, digits & 15), _with_digits(pattern, digits >> 4)
    for text, reading in [(text, summaries.read(text, backslash=False)) for text in texts]:
        summaries.clear_cache()
        assert reading == summaries.read(text, backslash=False), text


def _with_digits(pattern, bits):
    first, *rest = pattern.split("#")
    return (first + "".join("04"[bits >> index % 4 & 1] + part for index, part in enumerate(rest))).encode()
