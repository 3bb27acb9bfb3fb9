"""A certificate authority, and a proxy that opens tunnels."""

import select
import socket
import ssl
from contextlib import suppress
from socketserver import BaseRequestHandler

import trustme

from tests.support.server import Server

CA = trustme.CA()


def server_tls(name="127.0.0.1", *, mutual=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CA.issue_cert(name).configure_cert(context)
    if mutual:
        CA.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


class Tunnel(Server):
    """Takes each CONNECT to the same port on loopback, whatever host it names."""

    def __init__(self, tls=None):
        super().__init__(None, tls)
        self.RequestHandlerClass = _Connect
        self.heads = []


class _Connect(BaseRequestHandler):
    def handle(self):
        client = self.request
        self.server.heads.append(head := client.recv(65536).decode())
        port = int(head.split()[1].rpartition(":")[2])
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as upstream:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {client: upstream, upstream: client}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
