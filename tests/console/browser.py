"""Debian's Chromium, driven as a user would: by what the page says."""

from rig import PASSWORD, PATIENCE
from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

FIND = """
    const [selector, words] = arguments;
    return [...document.querySelectorAll(selector)]
        .find((it) => it.checkVisibility() && it.innerText.includes(words));
"""


class Browser(Chrome):
    def __init__(self):
        options = ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        # The sandbox does not start as root, and no name resolves, so the browser reaches only the brokers.
        for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server"]:
            options.add_argument(flag)
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        super().__init__(options, ChromeService("/usr/bin/chromedriver"))

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def until(self, condition, what):
        try:
            return WebDriverWait(self, PATIENCE, 0.05, [StaleElementReferenceException]).until(lambda _: condition())
        except TimeoutException:
            page = self.find_element(By.TAG_NAME, "body").text
            raise AssertionError(f"waited in vain for {what}, on a page that says:\n{page}") from None

    def see(self, selector, words=""):
        return self.until(lambda: self.execute_script(FIND, selector, words), f"{words!r} in {selector}")

    def texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector
        )

    def click(self, words, within="main"):
        selector = f"{within} :is(a, button)"
        self.until(lambda: (found := self.execute_script(FIND, selector, words)) and not found.click(), repr(words))

    def press(self, *keys):
        self.switch_to.active_element.send_keys(*keys)

    def confirm(self, verb, outcome):
        self.click(verb, "dialog")
        self.see("#notices", outcome)
        self.execute_script("document.querySelectorAll('#notices button').forEach((it) => it.click())")

    def go(self, fragment):
        self.execute_script("location.hash = arguments[0]", fragment)

    def log_in(self, user, password=PASSWORD):
        for name, text in [("user", user), ("password", password + Keys.ENTER)]:
            field = self.see(f"input[name={name}]")
            field.clear()
            field.send_keys(text)

    def errors(self):
        """Chromium also logs each request that was refused or unanswered, which the console expects of the API."""
        entries = self.get_log("browser")
        return [it["message"] for it in entries if not (it["source"] == "network" and "/api/v1/" in it["message"])]
