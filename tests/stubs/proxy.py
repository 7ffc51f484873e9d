"""A proxy that speaks CONNECT and SOCKS5, and tunnels to one loopback port and nowhere else."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port: int, login: str | None = None):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.target, self.login = ("127.0.0.1", port), login
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.tunnels = 0
        self.seen = bytearray()
        """Every byte from a client, as someone on the wire would see it."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Tunnel(socketserver.BaseRequestHandler):
    def read(self, client) -> bytes:
        self.server.seen += (data := client.recv(1 << 16))
        return data

    def handle(self):
        client = self.request
        with suppress(OSError):
            first = self.read(client)
            if self.socks(client) if first.startswith(b"\x05") else self.connect(client, first):
                self.server.tunnels += 1
                with socket.create_connection(self.server.target) as upstream:
                    self.relay(client, upstream)

    def socks(self, client) -> bool:
        client.sendall(b"\x05\x00")
        self.read(client)
        client.sendall(b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00")
        return True

    def connect(self, client, head: bytes) -> bool:
        login = self.server.login
        if login and base64.b64encode(login.encode()) not in head:
            # Some proxies repeat what they were given.
            given = base64.b64decode(head.partition(b"Basic ")[2].partition(b"\r")[0])
            client.sendall(b"HTTP/1.1 407 Denied for " + given + b"\r\nContent-Length: 0\r\n\r\n")
            return False
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return True

    def relay(self, client, upstream):
        while True:
            for side in select.select([client, upstream], [], [])[0]:
                data = self.read(client) if side is client else upstream.recv(1 << 16)
                if not data:
                    return
                (upstream if side is client else client).sendall(data)
