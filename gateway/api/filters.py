"""The filters of a list as parameters: their types, and how their text is read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from lineage.model.errors import bad_parameter
from lineage.model.execution import StatementKind, StatementStatus, TransactionOutcome
from lineage.model.filters import DESCRIPTIONS, Filters
from lineage.model.lineage import Coverage

_AGE = re.compile(r"([0-9]{1,7})([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_OLDEST = timedelta(days=36_500)
_EPOCH = datetime.fromtimestamp(0, UTC)


def _some_of(*choices: str) -> Callable[[str | None], str | None]:
    def check(text: str | None) -> str | None:
        if not text:
            return None
        given = [each.strip() for each in text.lower().split(",")]
        if not set(given) <= set(choices):
            raise ValueError(f"expected one or more of {', '.join(choices)}")
        return "all" if "all" in given else ",".join(given)

    return check


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _time(value: Any) -> datetime | None:
    if value is None:
        return None
    if age := _AGE.fullmatch(str(value).strip().lower()):
        return datetime.now(UTC) - min(timedelta(seconds=int(age[1]) * _SECONDS[age[2]]), _OLDEST)
    try:
        # A `+` that was not percent-encoded arrives as a blank.
        time = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", str(value).upper()))
    except ValueError:
        raise ValueError("expected an ISO 8601 time, such as 2026-03-15T10:00:00Z, or an age such as 7d") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime | None, BeforeValidator(_time)]
_TYPES: dict[str, Any] = {
    "kind": Annotated[str | None, AfterValidator(_some_of(*get_args(StatementKind), "all"))],
    "coverage": Annotated[str | None, AfterValidator(_some_of(*get_args(Coverage)))],
    "status": Annotated[StatementStatus | None, BeforeValidator(_lower)],
    "transaction": Annotated[TransactionOutcome | None, BeforeValidator(_lower)],
    "since": Time,
    "until": Time,
}
PARAMETERS: dict[str, Any] = {
    name: Annotated[_TYPES.get(name, str | None), Field(description=description)]
    for name, description in DESCRIPTIONS.items()
}


def filters_of(values: Mapping[str, Any]) -> Filters:
    """From the checked values of `PARAMETERS`."""
    since, until = (microseconds(values.get(name)) for name in ("since", "until"))
    if since is not None and until is not None and until < since:
        raise bad_parameter("until", "is earlier than `since`")
    return Filters(**{**values, "since": since, "until": until})


def microseconds(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // timedelta(microseconds=1)
