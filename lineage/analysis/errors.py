"""The ways in which a whole statement can be beyond the analysis."""

from __future__ import annotations

MAX_DEPTH = 1000


class Opaque(Exception):
    """Nothing can be said of the statement. `detail` never quotes a literal."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


def too_complex(detail: str) -> Opaque:
    return Opaque("too_complex", detail)


def too_deep() -> Opaque:
    return too_complex(f"the statement is nested more than {MAX_DEPTH} deep")
