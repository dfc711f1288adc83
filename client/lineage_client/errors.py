"""What can go wrong with a read. The API sends these as problem documents, and `Client` raises them again."""

from __future__ import annotations

from typing import Any


class LineageError(Exception):
    """Its message is one line for the user. `members` are added to the problem document."""

    status = 500

    def __init__(self, detail: str, **members: Any) -> None:
        super().__init__(detail)
        self.members = members


class Pending(LineageError):
    """The recorder has not caught up yet."""

    status = 202


class BadParameter(LineageError):
    status = 400

    def __init__(self, detail: str, *, parameter: str | None = None, **members: Any) -> None:
        super().__init__(detail, parameter=parameter, **members)


class Unauthorized(LineageError):
    status = 401


class Forbidden(LineageError):
    status = 403


class NotFound(LineageError):
    status = 404


class Gone(LineageError):
    """Retention has removed the record."""

    status = 410


class Unavailable(LineageError):
    """The gateway, its store or an identity provider cannot be reached."""

    status = 503


def bad_parameter(name: str, reason: str) -> BadParameter:
    return BadParameter(f"{name}: {reason}", parameter=name)
