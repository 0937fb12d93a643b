"""Brokers of the binary that TOWLINE_BINARY names, and STOMP clients of theirs."""

import base64
import json
import os
import re
import socket
import subprocess
import threading
import urllib.request

BINARY = os.environ["TOWLINE_BINARY"]
PATIENCE = 60
PASSWORD = "schlüssel:7"


def hash_password():
    return subprocess.check_output([BINARY, "hash-password"], input=PASSWORD, encoding="utf-8").strip()


class Broker:
    """It keeps its ports through a restart."""

    def __init__(self, folder, name, config=""):
        self.file, self.name, self.config = folder / f"{name}.toml", name, config
        self.ports = {"openwire": 0, "stomp": 0, "http": 0}
        self.start()

    def start(self):
        listeners = "".join(f'{protocol} = "127.0.0.1:{port}"\n' for protocol, port in self.ports.items())
        data = self.file.with_suffix("")
        self.file.write_text(f'name = "{self.name}"\ndata = "{data}"\n{listeners}{self.config}', encoding="utf-8")
        self.process = subprocess.Popen(
            [BINARY, "serve", "--config", self.file], stderr=subprocess.PIPE, encoding="utf-8"
        )
        log = ""
        for line in self.process.stderr:
            log += line
            ports = re.findall(r"listening for (\w+) on 127\.0\.0\.1:(\d+)", log)
            if len(ports) == len(self.ports):
                break
        else:
            raise AssertionError(f"the broker did not start: {log}")
        self.ports = {protocol.lower(): int(port) for protocol, port in ports}
        self.url = f"http://127.0.0.1:{self.ports['http']}"
        self.reader = threading.Thread(target=self.process.stderr.read, daemon=True)
        self.reader.start()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stderr.close()

    def call(self, method, path, body=None):
        login = base64.b64encode(f"olga:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as answer:
            return json.loads(answer.read() or "null")


class Client:
    """As much of STOMP 1.2 as it takes to hold a message, or to reject it."""

    def __init__(self, broker, client_id):
        self.socket = socket.create_connection(("127.0.0.1", broker.ports["stomp"]), PATIENCE)
        self.received = b""
        self.write("CONNECT", {"accept-version": "1.2", "login": "olga", "passcode": PASSWORD, "client-id": client_id})
        self.read("CONNECTED")

    def write(self, command, headers, body=""):
        head = "".join(f"{name}:{value}\n" for name, value in headers.items())
        self.socket.sendall(f"{command}\n{head}\n{body}\0".encode())

    def read(self, expected):
        while b"\0" not in self.received:
            self.received += self.socket.recv(1 << 16) or b"CLOSED\0"
        frame, self.received = self.received.split(b"\0", 1)
        head, _, body = frame.decode().lstrip().partition("\n\n")
        command, *headers = head.split("\n")
        assert command == expected, frame
        return dict(header.split(":", 1) for header in headers), body

    def subscribe(self, destination, headers=()):
        terms = {"id": destination, "destination": destination, "ack": "client-individual", "receipt": "1"}
        self.write("SUBSCRIBE", terms | dict(headers))
        self.read("RECEIPT")

    def reject_one(self):
        headers, _ = self.read("MESSAGE")
        self.write("NACK", {"id": headers["ack"], "receipt": "1"})
        self.read("RECEIPT")

    def close(self):
        self.socket.close()
