"""The web page in the system's Chromium."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

_FAILED_REQUEST = re.compile(r"Failed to load resource: (?:the server responded with a status of (\d+)|net::)")


class Tab:
    """A page that notes every console error, dialog and request to another host."""

    def __init__(self, page, gateway, tenant):
        self.page = page
        self.tenant = tenant
        self.gateway = gateway
        self.faults = []
        self._failures = set()
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(gateway.api_url) or self.faults.append(request.url))

    def open(self, view, **parameters):
        query = urlencode({**parameters, "token": self.gateway.token(self.tenant)}, doseq=True)
        self.page.goto(f"{self.gateway.api_url}/#/{view}?{query}")
        return self.page

    def allow(self, *statuses):
        """Chromium logs every failed request as an error. Status 0 is one that got no reply."""
        self._failures.update(statuses)

    def _on_console(self, message):
        failed = _FAILED_REQUEST.match(message.text)
        if message.type in ("error", "warning") and not (failed and int(failed[1] or 0) in self._failures):
            self.faults.append(message.text)


@contextmanager
def open_tab(browser, gateway, tenant):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        tab = Tab(context.new_page(), gateway, tenant)
        yield tab
        assert not tab.faults, tab.faults


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def note(page, text):
    """One notice among others: whether there are others may depend on how far the recorder has got."""
    return page.get_by_role("note").filter(has_text=text)


def card(page, node):
    """The button of a node or column on the graph's canvas."""
    quoted = node.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\a ")
    return page.locator(f'[data-node="{quoted}"][aria-pressed]')


def sideways_overflow(page):
    return page.locator("main").evaluate("main => main.scrollWidth - main.clientWidth")
