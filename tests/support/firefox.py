"""The web page in the system's Firefox. Playwright drives only a build of its own, so this uses Marionette."""

import shutil
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from marionette_driver import By, errors
from marionette_driver.marionette import Marionette

from gateway.demo.process import free_port
from tests.support.waiting import wait_for

# A page's own script cannot hear of what went wrong while it loaded, so Firefox prints its console to the log.
_PREFERENCES = {"devtools.console.stdout.content": True, "browser.download.folderList": 2}
_FIND = """
const [selector, text] = arguments;
const found = [...document.querySelectorAll(selector)];
return found.find((each) => each.checkVisibility() && each.textContent.includes(text));
"""


class Firefox:
    def __init__(self, driver, directory, url):
        self.driver = driver
        self.directory = directory  # of the log and the downloads
        self._url = url

    def open(self, view, **parameters):
        self.driver.navigate("about:blank")
        self.driver.navigate(f"{self._url}/#/{view}?{urlencode(parameters)}")

    def find(self, selector, text=""):
        """The first visible element that holds the text, once there is one."""
        return wait_for(lambda: self.driver.execute_script(_FIND, [selector, text]), f"{selector} with {text!r}")

    def click(self, selector, text=""):
        def clicked():
            with suppress(errors.StaleElementException, errors.ElementNotInteractableException):
                self.find(selector, text).click()
                return True

        wait_for(clicked, f"a click on {selector}")

    def press(self, *keys):
        keyboard = self.driver.actions.sequence("key", "keyboard")
        for key in "".join(keys):
            keyboard.key_down(key).key_up(key)
        keyboard.perform()

    def sideways_overflow(self):
        main = self.driver.find_element(By.CSS_SELECTOR, "main")
        return main.get_property("scrollWidth") - main.get_property("clientWidth")

    def faults(self):
        lines = (self.directory / "firefox.log").read_text(errors="replace").splitlines()
        return [line for line in lines if "error" in line.lower() and self._url in line]


@contextmanager
def running_firefox(directory, url):
    driver = Marionette(
        bin=shutil.which("firefox-esr") or shutil.which("firefox") or "firefox-esr",
        app="fxdesktop",
        port=free_port(),
        headless=True,
        gecko_log=str(directory / "firefox.log"),
        workspace=str(directory),
        prefs=_PREFERENCES | {"browser.download.dir": str(directory)},
        startup_timeout=240,
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1440, height=1000)
        yield Firefox(driver, directory, url)
    finally:
        driver.cleanup()
