"""Seeded SQL texts for the lexer's property tests: valid awkward ones, and soup."""

import re
import sys

AWKWARD = [";", "'", '"', "\\", "--", "/*", "*/", "$$", "$a$", "\n", " ", "é", "日", "%s", "?", "(", ")", "e", "7", ","]
SOUP = [
    *AWKWARD,
    *("select ", "select a from t ", "insert into t values ", "with ", "order by ", "group by ", " in (", "array["),
    *("set ", "a.b", " = ", "to ", "prepare p as ", "prepare p from ", "execute ", "immediate ", "explain ", "do "),
    *("create ", "function ", "rule ", "begin ", "atomic ", "end ", "declare c cursor for ", "fetch ", "use ", "as "),
    *("set_config(", "'lineage.note'", "'a.b'", "password ", "from pg_class ", "version()", "numeric(", "::", "]"),
    *(
        "1",
        "22",
        "1.5",
        "1e3",
        "0x1",
        "$1",
        "'x'",
        "''",
        "E'",
        "U&",
        " uescape ",
        "x'1'",
        "b",
        "-",
        "/",
        "*",
        ".",
        "\0",
    ),
    *("(1, 'a')", ", ", "; ", "/*c*/", "-- c\n", "\r", "\ud800", "true", "null", "\\'", "reset ", "alter role r "),
]


def soup(random):
    return "".join(random.choices(SOUP, k=random.randint(1, 14)))


def with_other_literals(text, random):
    """Changes whatever looks like a number, a string or a comment, wherever it stands."""
    text = re.sub(r"[0-9]+", lambda _: str(random.choice([0, 2, 345])), text)
    text = re.sub(r"'[^']*'", lambda _: "'" + awkward(random).replace("'", "''") + "'", text)
    return re.sub(r"/\*c\*/", lambda _: "/*" + awkward(random) + "*/", text)


def awkward(random):
    return "".join(random.choices(AWKWARD, k=random.randint(0, 5)))


def string_literal(value, random, backslash=False):
    """One of the ways in which PostgreSQL can spell `value`."""
    doubled = value.replace("'", "''")
    escaped = value.replace("\\", "\\\\").replace("'", random.choice(["\\'", "''"])).replace("\n", "\\n")
    plain = escaped if backslash else doubled
    spellings = [f"'{plain}'", f"E'{escaped}'", f"$tag${value}$tag$", f"e'' -- ';\n '{escaped}'", f"'{plain}'\n''"]
    spellings.append(
        "E'" + "".join(random.choice([f"\\x{byte:02x}", f"\\{byte:03o}"]) for byte in value.encode()) + "'"
    )
    if not backslash:
        spellings.append("U&'" + "".join(f"\\{ord(character):04x}" for character in value) + "'")
        spellings.append(f"u&'{doubled}' UESCAPE '!'")
    return random.choice(spellings)


def filler(random):
    """Blanks and comments."""
    body = awkward(random).replace("*", "").replace("/", "")
    return random.choice(["", " ", "\r\n", f"/*{body}*/", f"/* /*{body}*/ ; */", "--" + body.replace("\n", "") + "\n"])


def python_steps(function, *arguments):
    """Calls made, which unlike time is the same on any machine."""
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1

    sys.setprofile(count)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return steps
