"""A loopback proxy in front of a one-node broker, which loses or delays chosen messages."""

import socket
import threading
from contextlib import suppress
from typing import BinaryIO

PRODUCE, METADATA, FIND_COORDINATOR, ADD_OFFSETS_TO_TXN, END_TXN = 0, 3, 10, 25, 26


def _frame(stream: BinaryIO) -> bytes:
    """A request or a response, with its size. Empty once the connection has ended."""
    head = stream.read(4)
    size = int.from_bytes(head)
    body = stream.read(size)
    return head + body if len(body) == size > 0 else b""


class Proxy:
    """Clients of `address` are told that it is the broker's, so all their traffic passes here."""

    def __init__(self, broker: str):
        host, port = broker.split(":")
        self._broker = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        own_port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{own_port}"
        self._renaming = [host.encode() + each.to_bytes(4) for each in (int(port), own_port)]
        self._misnaming = b"", b""
        self._changed = threading.Condition()
        self._sockets: set[socket.socket] = set()
        self._rule: tuple[str, int | None] | None = None
        self._allowance = 0  # Bytes of requests that pass before a stall.
        self.caught = threading.Event()  # The rule has met a message.
        threading.Thread(target=self._accept, daemon=True).start()

    def _set(self, rule: tuple[str, int | None] | None) -> None:
        with self._changed:
            self._rule = rule
            self.caught.clear()
            self._changed.notify_all()

    def lose_requests(self, api: int) -> None:
        self._set(("request", api))

    def lose_responses(self, api: int) -> None:
        self._set(("response", api))

    def stall(self, api: int, after_bytes: int = 0) -> None:
        self._allowance = after_bytes
        self._set(("stall", api))

    def overtake(self, topic: str) -> None:
        """Holds a write until the next one comes, and then has the broker turn the first away."""
        self._misnaming = topic.encode(), topic.swapcase().encode()
        self._set(("overtake", PRODUCE))

    def go_down(self) -> None:
        self._set(("down", None))
        with self._changed:
            self._cut(*self._sockets)

    def restore(self) -> None:
        self._set(None)

    def _catches(self, action: str, api: int | None) -> bool:
        with self._changed:
            if self._rule == (action, api):
                self.caught.set()
            return self._rule == (action, api)

    @staticmethod
    def _cut(*sockets: socket.socket) -> None:
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(self._broker) as broker:
            with self._changed:
                if self._catches("down", None):
                    return
                self._sockets |= {client, broker}
            for each in (client, broker):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            apis: dict[bytes, int] = {}  # By correlation id.
            answering = threading.Thread(target=self._answer, args=[broker, client, apis])
            answering.start()
            self._ask(client, broker, apis)
            answering.join()
            with self._changed:
                self._sockets -= {client, broker}

    def _ask(self, client: socket.socket, broker: socket.socket, apis: dict[bytes, int]) -> None:
        held = b""
        with suppress(OSError), client.makefile("rb") as stream:
            while request := _frame(stream):
                api = apis[request[8:12]] = int.from_bytes(request[4:6])
                with self._changed:
                    self._allowance -= len(request)
                    while self._allowance < 0 and self._catches("stall", api):
                        self._changed.wait()
                if self._catches("overtake", api):
                    if not held:
                        held = request.replace(*self._misnaming)
                        continue
                    self.restore()
                    broker.sendall(held)
                    held = b""
                if not self._catches("request", api):
                    broker.sendall(request)
        self._cut(client, broker)

    def _answer(self, broker: socket.socket, client: socket.socket, apis: dict[bytes, int]) -> None:
        with suppress(OSError), broker.makefile("rb") as stream:
            while response := _frame(stream):
                api = apis.pop(response[4:8])
                if api in (METADATA, FIND_COORDINATOR):
                    response = response.replace(*self._renaming)
                if not self._catches("response", api):
                    client.sendall(response)
        self._cut(client, broker)

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_) -> None:
        self.go_down()
        self._cut(self._listener)
        self._listener.close()
