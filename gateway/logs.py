"""Structured logs on standard error. No line quotes an exception's message, which may hold SQL or a credential."""

from __future__ import annotations

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from gateway.errors import one_line
from gateway.settings import LogSettings

_OURS = ("gateway", "lineage", "__main__")
_QUOTE_USERS_TEXT = ("sqlglot", "trino", "httpx", "httpcore", "urllib3", "mcp")
_NOISY = ("opentelemetry.attributes", "opentelemetry.util.re")  # a line for each cut value; a bad header, quoted
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, process: str, as_json: bool) -> None:
        super().__init__()
        self._process = process
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        head = {"time": time, "level": record.levelname.lower(), "process": self._process, "message": _message(record)}
        details = {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        details |= _failure(record)
        if self._as_json:
            return json.dumps(head | details, default=str)
        return one_line(" ".join([*head.values(), *(f"{name}={value}" for name, value in details.items())]))


def _message(record: logging.LogRecord) -> str:
    message = record.getMessage().strip()
    if record.name in ("asyncio", "uvloop"):
        # The event loop describes a failed callback or task with its arguments, which may be a client's bytes.
        return message.partition("\n")[0].partition("(")[0]
    return message


def _failure(record: logging.LogRecord) -> dict[str, Any]:
    if not record.exc_info or record.exc_info[0] is None:
        return {}
    kind, _, trace = record.exc_info
    frames = traceback.extract_tb(trace)[-6:]
    places = [f"{'/'.join(PurePath(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames]
    return {"error": kind.__name__, "at": " > ".join(places)}


def start_logging(settings: LogSettings, process: str) -> None:
    as_json = settings.format == "json" or (settings.format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(process, as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.raiseExceptions = False  # Its report of a bad call prints the call's arguments.
    for name in _OURS:
        logging.getLogger(name).setLevel(settings.level.upper())
    for name in (*_QUOTE_USERS_TEXT, *_NOISY):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
