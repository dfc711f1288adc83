"""The web page in the system's Chromium."""

import asyncio
import re
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import wait_for

_PATIENCE_MILLISECONDS = 60_000
_BLANK = "/static/icon.svg"  # It runs no script. Unlike about:blank, it keeps the origin and so the page's process.

expect.set_options(timeout=_PATIENCE_MILLISECONDS)

_FAILED_REQUEST = re.compile(r"Failed to load resource: (?:the server responded with a status of (\d+)|net::)")


class Tab:
    """A page that notes every console error, dialog and request to another host."""

    def __init__(self, page, gateway, tenant):
        self.page = page
        self.tenant = tenant
        self.gateway = gateway
        self.faults = []
        self._failures = set()
        self._listeners = {
            "console": self._on_console,
            "pageerror": lambda error: self.faults.append(str(error)),
            "dialog": lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()),
            "request": lambda request: request.url.startswith(gateway.api_url) or self.faults.append(request.url),
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def close(self):
        """Takes off the page what the test put on it."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.unroute_all(behavior="ignoreErrors")

    def open(self, view, **parameters):
        """Once the recorder has all that was sent, since most views ask only once."""
        self.gateway.settle()
        query = urlencode({**parameters, "token": self.gateway.token(self.tenant)}, doseq=True)
        self.page.goto(f"{self.gateway.api_url}/#/{view}?{query}")
        return self.page

    def allow(self, *statuses):
        """Chromium logs every failed request as an error. Status 0 is one that got no reply."""
        self._failures.update(statuses)

    def _on_console(self, message):
        if message.location["url"].endswith("/favicon.ico"):  # Chromium asks for it while it shows _BLANK.
            return
        failed = _FAILED_REQUEST.match(message.text)
        if message.type in ("error", "warning") and not (failed and int(failed[1] or 0) in self._failures):
            self.faults.append(message.text)


class Chromium:
    """One page for many tests, since a new one takes more time to open than most tests to run.

    Playwright marks its event loop as running on this thread, and `asyncio.run` then refuses to start. The loop only
    turns during a call to Playwright, so the mark is set only while a tab is open.
    """

    def __init__(self, page, loop):
        self._page = page
        self._loop = loop

    @contextmanager
    def open_tab(self, gateway, tenant):
        asyncio._set_running_loop(self._loop)
        try:
            self._start_afresh(gateway)
            tab = Tab(self._page, gateway, tenant)
            yield tab
            tab.close()
            self._page.goto(gateway.api_url + _BLANK)  # A view that stayed open would go on polling.
        finally:
            asyncio._set_running_loop(None)
        assert not tab.faults, tab.faults

    def _start_afresh(self, gateway):
        page = self._page
        if page.url != gateway.api_url + _BLANK:
            page.goto(gateway.api_url + _BLANK)
        page.evaluate("localStorage.clear(), sessionStorage.clear()")
        page.set_viewport_size({"width": 1440, "height": 900})
        page.emulate_media(color_scheme="light", reduced_motion="reduce")


@contextmanager
def running_chromium(program):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page()
        page.set_default_timeout(_PATIENCE_MILLISECONDS)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        try:
            yield Chromium(page, loop)
        finally:
            asyncio._set_running_loop(loop)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def note(page, text):
    """One notice among others: whether there are others may depend on how far the recorder has got."""
    return page.get_by_role("note").filter(has_text=text)


def card(page, node):
    """The button of a node or column on the graph's canvas."""
    quoted = node.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\a ")
    return page.locator(f'[data-node="{quoted}"][aria-pressed]')


def expect_to_fit(page, width):
    """At this width, neither the page nor its view scrolls sideways."""
    page.set_viewport_size({"width": width, "height": 900})
    overflow = "main => [main, document.documentElement].some(box => box.scrollWidth > box.clientWidth)"
    wait_for(lambda: not page.locator("main").evaluate(overflow), f"{page.url} to fit {width} pixels")
