"""The console, as the binary serves it, in Chromium."""

import base64
import pathlib
import tempfile
import unittest
import urllib.parse

from browser import Browser
from rig import Broker, Client, hash_password
from selenium.webdriver.common.keys import Keys

MARKUP = '<img id="planted" src=x onerror="alert(1)"></td> &amp; #/%41'
CONFIG = """
http-viewers = ["watchers"]
groups = {{ watchers = ["vera"] }}
user = [{{ name = "olga", password-hash = "{hash}" }}, {{ name = "vera", password-hash = "{hash}" }}]

[[federation]]
name = "sites"
upstream = [{{ name = "west", url = "tcp://127.0.0.1:{port}", policies = ["imports"] }}]
queue-policy = [{{ name = "imports", include = ["imports.>"] }}]
"""


def quote(name):
    return urllib.parse.quote(name, safe="")


class ConsoleTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.west = Broker(folder, "west")
        cls.addClassCleanup(cls.west.kill)
        cls.broker = Broker(folder, "east", CONFIG.format(hash=hash_password(), port=cls.west.ports["openwire"]))
        cls.addClassCleanup(cls.broker.kill)
        cls.page = cls.enterClassContext(Browser())
        cls.page.resize(1280, 900)
        cls.page.get(cls.broker.url)

    def tearDown(self):
        self.assertEqual(self.page.errors(), [])
        self.assertEqual(self.page.texts("#planted"), [])

    def visit(self, fragment, user="olga"):
        self.page.go(fragment)
        if self.page.see(".login, .account span:not(:empty)").text.startswith(user):
            return
        if self.page.texts(".account"):
            self.page.click("Log out", ".account")
        self.page.log_in(user)
        self.page.see(".account", user)

    def send(self, queue, **message):
        self.broker.call("POST", f"/queues/{quote(queue)}/messages", message)

    def browse(self, queue):
        return self.broker.call("GET", f"/queues/{quote(queue)}/messages")["items"]

    def client(self, client_id):
        client = Client(self.broker, client_id)
        self.addCleanup(client.close)
        return client

    def test_a_login_is_needed_and_lasts_until_logging_out(self):
        page = self.page
        self.visit("#/queues")
        page.refresh()
        page.see("h1", "Queues")
        page.click("Log out", ".account")
        page.log_in("olga", "wrong")
        page.see(".login .error")
        self.assertEqual(page.execute_script("return sessionStorage.length"), 0)
        page.log_in("olga")
        page.see("h1", "Queues")

    def test_a_stuck_queue_is_found_with_its_reason_and_freed(self):
        page = self.page
        self.client("hung-worker").subscribe("payments", {"activemq.prefetchSize": 1})
        for number in range(3):
            self.send("payments", text=f"payment {number}")
        self.visit("#/")
        page.see(".attention li:has([href$=payments])", "Full prefetch")
        page.click("payments", ".attention")
        self.assertIn("hung-worker", page.see(".callout", "Full prefetch").text)
        page.click("Close its connection")
        page.confirm("Close connection", "Closed the connection")
        page.see(".callout", "No consumer")

    def test_a_dead_letter_is_read_and_retried(self):
        page, worker = self.page, self.client("invoicer")
        worker.subscribe("invoices")
        self.send("invoices", text='{"invoice":9007199254740993}')
        worker.reject_one()
        for wait in [30, 45]:
            self.send("ActiveMQ.DLQ", text="late", properties={"dlqDeliveryFailureCause": f"no answer in {wait} s"})

        self.visit("#/dead-letters")
        self.assertRegex(page.see("tr", "no answer").text, r"^no answer in # s\s+2\s")
        page.see("tr", "From invoices").find_element("tag name", "a").click()
        page.click("9007199254740993")
        page.see("pre", '{\n  "invoice": 9007199254740993\n}')
        page.click("Retry")
        page.confirm("Retry", "Retried 1 message")
        self.assertEqual(worker.read("MESSAGE")[1], '{"invoice":9007199254740993}')

        page.see("h1", "ActiveMQ.DLQ")
        self.send("ActiveMQ.DLQ", text="of another cause")
        page.click("Delete", "tr:has([href*=answer])")
        page.confirm("Delete", "Deleted 2 messages")
        self.assertEqual([it["body"]["text"] for it in self.browse("ActiveMQ.DLQ")], ["of another cause"])

    def test_a_link_is_seen_to_go_down_and_come_back(self):
        page = self.page
        self.visit("#/federation")
        page.see(".map .wire", "Connected")
        self.west.kill()
        try:
            page.see(".map .wire", "Down")
            page.see("nav a[aria-current] .badge", "1")
        finally:
            self.west.start()
        page.see(".map .wire", "Connected")

    def test_markup_stays_text(self):
        page, name = self.page, f"a{MARKUP}"
        self.client(name).subscribe(name, {"selector": f"note = '{MARKUP}!'"})
        self.send(name, text=MARKUP, properties={MARKUP: MARKUP, "dlqDeliveryFailureCause": MARKUP}, type=MARKUP)
        self.send(name, entries={MARKUP: MARKUP})
        for fragment in ["#/connections", "#/consumers", "#/storage", "#/queues"]:
            self.visit(fragment)
            page.see("h1", fragment[2:].title())
            page.see("td", name)
        page.click(name)
        page.see("h1", name)
        page.see(".callout", "No selector matches")
        page.see("td code", MARKUP)
        page.see("td a", f"{{{MARKUP}: {MARKUP}}}")
        page.click(MARKUP, "td.excerpt")
        self.assertEqual(page.see("pre").text, MARKUP)
        self.assertEqual(page.texts("tbody td"), [MARKUP, MARKUP, "string"])
        page.see(".callout", MARKUP)
        page.see("dd", MARKUP)
        page.click("Delete")
        page.see("dialog", name)
        page.confirm("Delete", "Deleted 1 message")

    def test_no_script_can_make_markup_of_a_string(self):
        refusal = self.page.execute_script("try { document.head.innerHTML = 'x' } catch (error) { return error.name }")
        self.assertEqual(refusal, "TypeError")
        self.assertIn("TrustedHTML", " ".join(self.page.errors()))

    def test_a_queue_is_made_filled_paused_emptied_and_deleted(self):
        page = self.page
        self.visit("#/queues")
        page.click("New queue")
        page.press("samples")
        page.confirm("Create", "samples is ready")
        page.click("Pause")
        page.confirm("Pause", "Paused samples")
        page.click("Resume")
        page.see("#notices", "Resumed samples")

        page.click("Send a message")
        page.press("hello", Keys.TAB, "weight:long=9007199254740993")
        page.confirm("Send", "Sent ID:")
        weight = {"type": "long", "value": "9007199254740993"}
        self.assertEqual([it["properties"] for it in self.browse("samples")], [{"weight": weight}])
        self.send("samples", base64=base64.b64encode(b"\x00\xffAB").decode())

        page.see("[name=selector]").send_keys("weight >", Keys.ENTER)
        page.see(".error", "Wrong selector")
        page.press(" 1", Keys.ENTER)
        page.click("Move matching")
        page.press("parked")
        page.confirm("Move", "Moved 1 message")
        self.assertEqual([it["body"]["text"] for it in self.browse("parked")], ["hello"])

        page.go("#/queue?name=samples")
        page.click("4 bytes")
        self.assertRegex(page.see("pre").text, r"^00000000  00 ff 41 42 +··AB$")
        page.back()
        page.click("Delete queue")
        page.press(Keys.ENTER)
        page.until(lambda: not page.texts("dialog"), "a hasty Enter to cancel")
        self.assertEqual(len(self.browse("samples")), 1)
        page.click("Delete queue")
        page.confirm("Delete queue", "Deleted samples")
        self.assertEqual(self.broker.call("GET", "/queues?search=samples")["total"], 0)

    def test_a_poll_reads_no_messages(self):
        page = self.page
        self.send("watched", text="first")
        self.visit("#/queue?name=watched")
        page.see("td", "first")
        page.execute_script("performance.clearResourceTimings()")
        self.send("watched", text="second")
        page.until(lambda: page.texts(".tiles dd")[0] == "2", "the new depth")
        asked = page.execute_script("return performance.getEntriesByType('resource').map((it) => it.name).join()")
        self.assertIn("/queues/watched", asked)
        self.assertNotIn("/messages", asked)
        page.click("Refresh")
        page.see("td", "second")

    def test_a_long_list_is_searched_and_paged_by_keyboard(self):
        page, client = self.page, self.client("many")
        client.subscribe(",".join(f"/queue/many.{number:03}" for number in range(120)))
        self.visit("#/queues")
        page.see("h1", "Queues")
        page.press("/")
        page.press("MANY.")
        page.see("footer", "1–50 of 120")
        page.see("footer button", "Next").send_keys(Keys.ENTER)
        page.see("footer", "51–100 of 120")
        page.press(Keys.ENTER)
        page.see("footer", "101–120 of 120")
        page.see("td a", "many.119").send_keys(Keys.ENTER)
        page.see("h1", "many.119")
        page.back()
        page.see("footer", "101–120 of 120")

    def test_a_viewer_sees_every_page_on_a_phone_and_no_action(self):
        page = self.page
        self.client("desk").subscribe("/topic/news", {"activemq.subscriptionName": "all"})
        self.broker.call("POST", "/topics/news/messages", {"text": "headline"})
        self.send("viewed", text="due later", properties={"AMQ_SCHEDULED_DELAY": 3_600_000})
        self.send("viewed", text="waiting")
        self.broker.call("POST", "/queues/viewed/pause")
        pages = {
            "": "Needs attention",
            "queues?search=viewed": "Paused",
            "queue?name=viewed": "waiting",
            f"queue/message?name=viewed&key={self.browse('viewed')[0]['key']}": "Headers",
            "dead-letters": "by cause",
            "topics": "news",
            "topic?name=news": "Published",
            "subscriptions": "desk",
            "subscription?client_id=desk&name=all": "headline",
            "scheduled": "due later",
            "connections": "tcp://127.0.0.1",
            "consumers": "Held of prefetch",
            "federation": "This broker",
            "transactions": "no branches in doubt",
            "storage": "In doubt",
        }
        page.resize(375, 700)
        self.addCleanup(page.resize, 1280, 900)
        harmless = {"All", "Not draining", "Dead letters", "Filter", "Refresh", "Previous", "Next", "Count again"}
        harmless |= {"Text", "Bytes", "Download"}
        for fragment, words in pages.items():
            with self.subTest(fragment):
                self.visit(f"#/{fragment}", "vera")
                page.see("main", words)
                self.assertLessEqual(set(page.texts("main button:not(th *)")), harmless)
                self.assertLessEqual(page.execute_script("return document.documentElement.scrollWidth"), 375)

    def test_the_page_says_when_the_broker_is_gone_and_recovers(self):
        self.visit("#/")
        self.page.see("h1", "Overview")
        self.broker.kill()
        try:
            self.page.see(".banner", "does not answer")
        finally:
            self.broker.start()
        self.page.until(lambda: self.page.texts(".banner") == [""], "the warning to go")
        self.page.see("h1", "Overview")


if __name__ == "__main__":
    unittest.main()
