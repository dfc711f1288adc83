"""Why uvicorn is pinned exactly.

The listener must bound a request's head in size and time, decline h2c, cancel the work of a client that has gone, and
answer a repeated poll without a task. uvicorn has no public hook for these, so the listener extends its protocol class,
which any release may change. To move the pin, read the new `httptools_impl.py` beside `listener.py` and `shortcut.py`,
and run this folder's tests.
"""

import asyncio
import inspect
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

METHODS = {
    "_start_asgi_task": ["cycle", "app"],
    "_unset_keepalive_if_required": [],
    "on_header": ["name", "value"],
    "on_body": ["body"],
    "on_message_begin": [],
    "on_headers_complete": [],
    "on_message_complete": [],
    "on_response_complete": [],
    "send_400_response": ["msg"],
    "shutdown": [],
}
ATTRIBUTES = {"access_log", "app_state", "connections", "cycle", "flow", "headers", "loop", "parser", "scope", "tasks"}


def test_the_installed_version_is_the_only_one_allowed():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert f"uvicorn=={version('uvicorn')}" in project["dependencies"]


@pytest.mark.parametrize("name", METHODS)
def test_uvicorn_still_has_each_method_that_the_listener_calls_or_overrides(name):
    assert list(inspect.signature(getattr(HttpToolsProtocol, name)).parameters) == ["self", *METHODS[name]]


def test_uvicorn_still_has_each_attribute_that_the_listener_uses():
    async def attributes():
        return vars(HttpToolsProtocol(Config(lambda: None, log_config=None, ws="none"), ServerState(), {})).keys()

    assert asyncio.run(attributes()) >= ATTRIBUTES
