"""The broker that TOWLINE_BINARY names, driven by Debian's stomp.py."""

import os
import queue
import re
import subprocess
import tempfile
import unittest

import stomp

BINARY = os.environ["TOWLINE_BINARY"]
PATIENCE = 60


class Inbox(stomp.ConnectionListener):
    """Hands over the messages and errors that the library's thread receives."""

    def __init__(self):
        self.frames = queue.Queue()
        self.on_message = self.on_error = self.frames.put

    def take(self):
        return self.frames.get(timeout=PATIENCE)


class StompPyTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        data = cls.enterClassContext(tempfile.TemporaryDirectory())
        command = [BINARY, "serve", "--data", data, "--openwire", "127.0.0.1:0", "--stomp", "127.0.0.1:0"]
        broker = cls.enterClassContext(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        cls.addClassCleanup(broker.kill)
        cls.ports = {}
        for line in broker.stderr:
            cls.ports.update(re.findall(r"listening for (\w+) on 127\.0\.0\.1:(\d+)", line))
            if len(cls.ports) == 2:
                break

    def connect(self, kind=stomp.Connection12, **options):
        connection, inbox = kind([("127.0.0.1", int(self.ports["STOMP"]))], **options), Inbox()
        connection.set_listener("inbox", inbox)
        connection.connect(wait=True)
        self.addCleanup(connection.disconnect)
        return connection, inbox

    def openwire(self, command, *arguments):
        command = [BINARY, command, f"tcp://127.0.0.1:{self.ports['OpenWire']}", *arguments]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=PATIENCE).stdout

    def test_every_version_acknowledges_within_a_transaction(self):
        references = {
            stomp.Connection10: ["message-id"],
            stomp.Connection11: ["message-id", "subscription"],
            stomp.Connection12: ["ack"],
        }
        for kind, reference in references.items():
            with self.subTest(kind.__name__):
                connection, inbox = self.connect(kind)
                jobs = f"/queue/{kind.__name__}"
                connection.subscribe(jobs, id="1", ack="client", headers={"activemq.prefetchSize": 1})
                connection.send(jobs, "first", headers={"at": "12:30", "persistent": "true"})
                first = inbox.take()
                self.assertEqual((first.body, first.headers["at"]), ("first", "12:30"))
                transaction = connection.begin()
                connection.ack(*(first.headers[name] for name in reference), transaction=transaction)
                connection.send(jobs, "second", transaction=transaction)
                connection.commit(transaction)
                self.assertEqual(inbox.take().body, "second")

    def test_messages_cross_to_and_from_openwire(self):
        connection, inbox = self.connect(auto_content_length=False, heartbeats=(30_000, 30_000))
        connection.send("/queue/out", "Grüße 🚢", headers={"weight": "7"})
        self.assertEqual(self.openwire("receive", "out", "--count", "1", "--idle", "60s"), "Grüße 🚢\n")
        self.openwire("send", "in", "Grüße 🚢", "--property", "note=a:b")
        connection.subscribe("/queue/in", id="1")
        message = inbox.take()
        self.assertEqual((message.body, message.headers["note"]), ("Grüße 🚢", "a:b"))


if __name__ == "__main__":
    unittest.main()
