"""The error that a command reports in one line."""


class GatewayError(Exception):
    """A fault that the user can mend. Its message names the cause and holds no credential."""


def one_line(cause: object) -> str:
    """Text, or an error's message, on one line and with nothing that a terminal would obey."""
    if isinstance(cause, OSError) and cause.strerror:
        cause = f"{cause.filename}: {cause.strerror}" if cause.filename else cause.strerror
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(str(cause).split()))
