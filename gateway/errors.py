"""The error that a command reports in one line, and text that is safe to show in a terminal."""


class GatewayError(Exception):
    """A fault that the user can mend. Its message names the cause and holds no credential."""


def printable(text: str) -> str:
    """Spells out what a terminal would obey or hide."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def one_line(cause: object) -> str:
    """Text, or an error's message, on one printable line."""
    if isinstance(cause, OSError) and cause.strerror:
        cause = f"{cause.filename}: {cause.strerror}" if cause.filename else cause.strerror
    return printable(" ".join(str(cause).split()))
