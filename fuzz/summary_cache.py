"""The relay's cache of summaries never changes an answer: a text is summarised alike whatever was read before it."""

from gateway.postgres import summaries

# Each # becomes a digit and each @ some words, which differ between the two readings of a text.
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
    "/*user_question='@'*/ SELECT a FROM t WHERE b = '@' -- @",
    "-- @\nSELECT E'@', '@''@' FROM pg_class /* @ */",
    "INSERT INTO t VALUES ('@', #), ('@', #), ('@', #)",
    "SELECT '@'\n'@'; /*@*/ SELECT '@'",
    "SELECT a -- @\nFROM t WHERE b = 'ary'",
    "SELECT $$'@'$$, $a$ /*@*/ $a$ FROM t",
    """SELECT * FROM "'@'", "--@"\n""",
    "SELECT set_config('lineage.@', '@', false), set_config('@', '@', false)",
    "SELECT set_config('lineage.note', '@', false) /*@*/",
    "SELECT set_config('lineage.@', '@', '@') FROM t",
    "SELECT set_config('lineage.' || '@', '@', false)",
    *("SET lineage.note = '@'", "SET /*@*/ a.b = '@'", "SET a = '@'", "/*@*/ BEGIN", "/*@*/ EXECUTE p('@')"),
    *("DO /*@*/ '@'", "ALTER ROLE r /*@*/ PASSWORD '@'", "COPY t TO PROGRAM '@'", "PREPARE p AS SELECT '@'"),
)
WORDS = ("", "x", "how do I set a.b", "password: x", "p://u:s@h", "x is the secret", "; SELECT 1")
WORDS += ("'", "\\", "*/", "/*", "$$;$$", '";"', "\n", "\0")
PIECES = (" ", ";", "#", "'", '"', "$", "(", ")", "--", "/*", "*/", "\\", "E", "x", " password ", " FROM t#")


def check(data):
    """Each six bytes choose a statement, something to put into it and where, two sets of digits and two of words."""
    summaries.clear_cache()
    texts = []
    for statement, piece, place, digits, *words in zip(*(data[start::6] for start in range(6)), strict=False):
        pattern = STATEMENTS[statement % len(STATEMENTS)]
        if piece < 128:
            at = place % len(pattern)
            pattern = pattern[:at] + PIECES[piece % len(PIECES)] + pattern[at:]
        texts += _filled(pattern, digits & 15, words[0]), _filled(pattern, digits >> 4, words[1])
    for text, reading in [(text, summaries.read(text, backslash=False)) for text in texts]:
        summaries.clear_cache()
        assert reading == summaries.read(text, backslash=False), text


def _filled(pattern, bits, choice):
    """One place gets the chosen words, and the others harmless ones. Half of the texts have only those."""
    first, *rest = pattern.split("@")
    place, words = divmod(choice, len(WORDS)) if choice < 128 else (0, 1)
    chosen = [WORDS[words] if index == place % len(rest) else "y" * (choice % 3) for index in range(len(rest))]
    return _with_digits(first + "".join(map(str.__add__, chosen, rest)), bits)


def _with_digits(pattern, bits):
    first, *rest = pattern.split("#")
    return (first + "".join("04"[bits >> index % 4 & 1] + part for index, part in enumerate(rest))).encode()
