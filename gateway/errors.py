"""The error that a command reports in one line."""


class GatewayError(Exception):
    """A fault that the user can mend. Its message names the cause and holds no credential."""
