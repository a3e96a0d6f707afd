"""Start Dovecots for the tests under Wine, which cannot. Each runs for as long as the connection that asked for it."""

import json
import os
import socket
import socketserver
from contextlib import contextmanager

import pytest

# The tests have a network namespace to themselves, so any port is free.
_ADDRESS = ("127.0.0.1", 1143)


@contextmanager
def borrowed(settings):
    """Yield the folder and the ports of a Dovecot that runs outside Wine."""
    if not os.environ.get("LENDS_DOVECOT"):
        pytest.skip("needs Dovecot, which only tests/wine/run can lend to Windows")
    with socket.create_connection(_ADDRESS) as connection, connection.makefile("rb") as answers:
        connection.sendall(json.dumps(settings).encode() + b"\n")
        yield json.loads(answers.readline())


class _Lender(socketserver.StreamRequestHandler):
    def handle(self):
        from tests.support.dovecot import running_dovecot

        with running_dovecot(json.loads(self.rfile.readline())) as server:
            self.wfile.write(json.dumps(server, default=str).encode() + b"\n")
            self.rfile.read()


if __name__ == "__main__":
    socketserver.ThreadingTCPServer(_ADDRESS, _Lender).serve_forever()
