"""Takes the pictures in docs/images from a real demo, in the system's Chromium: `screenshots.py [DIRECTORY]`.

It walks the page as a reader would, so it also fails when the demo's traffic leaves a view empty.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Page, sync_playwright

from gateway.demo.script import AUDITED_COLUMN

IMAGES = Path(__file__).parent.parent / "docs" / "images"
ANSWERED = "Which product categories made the most profit in 2025?"
REPORT = "Build the monthly revenue report"
WIDTH, HEIGHT = 1440, 900


class Picture(NamedTuple):
    name: str
    height: int = HEIGHT


@contextmanager
def demo() -> Iterator[str]:
    """Yields the link that the demo prints."""
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "gateway", "demo", "--postgres-port=0", "--api-port=0"],
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            links = (link for line in process.stdout or () for link in re.findall(r"http\S+#token=\S+", line))
            yield next(links, None) or sys.exit("The demo printed no link.")
        finally:
            process.terminate()
            process.communicate()


def walk(page: Page) -> Iterator[Picture]:
    """Yields a picture whenever the page is ready for it."""
    for text in ("Failed", "Partial", "Revenue overview"):
        page.get_by_role("article").get_by_text(text).first.wait_for()

    page.get_by_role("link", name=ANSWERED).click()
    page.get_by_role("region", name="Citation").wait_for()
    yield Picture("answer", 620)

    page.get_by_role("navigation", name="Views").get_by_role("link", name="Activity").click()
    page.get_by_role("article").filter(has_text=REPORT).get_by_role("link", name="monthly_revenue AS").click()
    page.get_by_role("button", name="local_revenue").click()
    yield Picture("query")

    page.get_by_label("Source columns").get_by_role("link", name="revenue", exact=True).click()
    page.get_by_text("A change reaches").wait_for()
    page.locator(".node-row.lit").first.wait_for()
    yield Picture("graph")

    page.get_by_role("link", name="Catalog").click()
    page.get_by_label("Search the catalog").fill("What is revenue by region?")
    page.get_by_role("article").first.wait_for()

    page.get_by_role("link", name="Rows", exact=True).click()
    page.get_by_role("form", name="public.suppliers").get_by_label("id").fill("2")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="credit_rating").click()
    page.locator(".diff del").first.wait_for()
    yield Picture("row", 680)

    page.get_by_role("link", name="Audit", exact=True).click()
    page.get_by_label("Name of the column").fill(AUDITED_COLUMN)
    page.keyboard.press("Enter")
    page.get_by_role("region", name="Accesses").wait_for()
    yield Picture("audit", 1100)


def main(directory: Path) -> None:
    faults: list[str] = []
    with demo() as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser")
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, device_scale_factor=1.5, timezone_id="UTC")
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.set_default_timeout(60_000)
        page.goto(link)
        for picture in walk(page):
            page.set_viewport_size({"width": WIDTH, "height": picture.height})
            page.mouse.move(0, 0)
            page.screenshot(path=directory / f"{picture.name}.png")
            page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else IMAGES)
