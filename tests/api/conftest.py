"""A broker that holds one of each thing, for the tests of the HTTP API."""

import os
import re
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
import requests
from hypothesis.configuration import set_hypothesis_home_dir

SUBSCRIPTION = {"client_id": "desk", "name": "all"}

set_hypothesis_home_dir(Path(__file__).parents[2] / "target/hypothesis")


class Broker:
    def __init__(self, ports: dict[str, int]) -> None:
        self.url = f"http://127.0.0.1:{ports['HTTP']}/api/v1"
        self.session = requests.Session()
        self.session.trust_env = False
        self.stomp_port = ports["STOMP"]

    def call(self, method: str, path: str, **options: Any) -> Any:
        answer = self.session.request(method, self.url + path, timeout=30, **options)
        answer.raise_for_status()
        return answer.json()

    def subscribe(self, client_id: str, headers: str) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.stomp_port), timeout=30)
        login = f"CONNECT\naccept-version:1.2\nclient-id:{client_id}\n\n\0"
        client.sendall(f"{login}SUBSCRIBE\nid:1\nreceipt:1\n{headers}\n\n\0".encode())
        with client.makefile("rb") as lines:
            assert any(line.startswith(b"receipt-id:") for line in lines)
        return client

    def is_full(self) -> bool:
        storage = self.call("GET", "/storage")
        held = {holding["destination"] for holding in storage["items"]}
        return held >= {"queue://orders", "topic://news"} and storage["scheduled"]["messages"] > 0

    def fill(self) -> None:
        self.subscribe("desk", "destination:/topic/news\nactivemq.subscriptionName:all").close()
        while self.call("GET", "/subscription", params=SUBSCRIPTION)["consumers"]:
            pass
        properties = {"dlqDeliveryFailureCause": "no order 7", "price": {"type": "float", "value": "NaN"}}
        for body in [{}, {"text": "x" * 2000}, {"base64": "AAEC"}, {"entries": {"a": 1}}]:
            for place in ["/queues/new", "/topics/news"]:
                self.call("POST", f"{place}/messages", json={**body, "properties": properties})
        self.call("POST", "/queues/new/move", json={"to": "orders"})
        self.call("POST", "/queues/orders/messages", json={"properties": {"AMQ_SCHEDULED_DELAY": 3_600_000}})

    def link_to(self, other_port: int) -> None:
        link = f"{{ name = 'west', url = 'tcp://127.0.0.1:{other_port}', policies = 'all' }}"
        text = f"[[federation]]\nname = 'sites'\nqueue-policy = [{{ name = 'all' }}]\nupstream = [{link}]"
        self.call("POST", "/federations", data=text)

    def real_parameters(self, path: str) -> dict[str, str]:
        """Those that name something which exists, for a path of the document."""
        kind = path.split("/")[1]
        if kind == "connection":
            return {"id": self.call("GET", "/connections?search=till")["items"][0]["id"]}
        names = {"queues": "orders", "topics": "news", "federations": "sites"}
        parameters = {"name": names[kind]} if kind in names else {}
        query = SUBSCRIPTION if kind == "subscription" else {}
        if "{key}" in path:
            messages = self.call("GET", path.removesuffix("/{key}").format(**parameters), params=query)
            parameters["key"] = messages["items"][0]["key"]
        return parameters | query


def serve(folder: Path, name: str) -> Iterator[dict[str, int]]:
    listeners = "".join(f"{key} = '127.0.0.1:0'\n" for key in ["http", "stomp", "openwire"])
    config = folder / "towline.toml"
    config.write_text(f"name = '{name}'\ndata = 'data'\n{listeners}")
    command = [os.environ["TOWLINE_BINARY"], "serve", "--config", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ports = {}
            for line in process.stderr:
                ports |= {kind: int(port) for kind, port in re.findall(r"listening for (\w+) on .*:(\d+)", line)}
                if len(ports) == 3:
                    break
            threading.Thread(target=deque, args=(process.stderr, 0), daemon=True).start()
            yield ports
            assert process.poll() is None, "the broker ended"
        finally:
            process.kill()


@pytest.fixture(scope="session")
def west(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, int]]:
    yield from serve(tmp_path_factory.mktemp("west"), "west")


@pytest.fixture(scope="session")
def east(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    for ports in serve(tmp_path_factory.mktemp("east"), "east"):
        broker = Broker(ports)
        with (
            closing(broker.subscribe("till", "destination:/queue/bills\nselector:price < 0")),
            closing(broker.subscribe("board", "destination:/topic/prices")),
        ):
            yield broker


@pytest.fixture
def broker(east: Broker, west: dict[str, int]) -> Broker:
    """Puts back what earlier tests have removed."""
    if not east.is_full():
        east.fill()
    east.link_to(west["OpenWire"])
    return east
