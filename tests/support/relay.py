"""A stand-in for a provider, in front of a Dovecot: it notes commands, and can refuse or change them, or hang up."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port, demands_id):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream, self.demands_id = port, demands_id
        self.port = self.server_address[1]
        self.commands = []
        self.connections = []
        self.cut_after = None
        """The number of the command that is carried out but never answered. No later one is even passed on."""
        self.refusal = lambda command: None
        """May give the answer to a command, which is then not passed on."""
        self.reword_command = self.reword_answer = lambda line: line
        """May change a line on its way."""

    def hang_up(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        relay = self.server
        relay.connections.append(self.request)
        self.has_id, self.fatal_tag = False, None
        with socket.create_connection(("127.0.0.1", relay.upstream)) as upstream, suppress(OSError):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            answers = threading.Thread(target=self.pass_answers, args=[upstream], daemon=True)
            answers.start()
            for line in self.rfile:
                if relay.cut_after is not None and len(relay.commands) > relay.cut_after:
                    break
                self.pass_command(line, upstream)
            upstream.shutdown(socket.SHUT_RDWR)

    def pass_command(self, line, upstream):
        relay = self.server
        tag, _, command = line.decode().strip().partition(" ")
        if len(relay.commands) == relay.cut_after:
            self.fatal_tag = tag.encode()
        relay.commands.append(command or tag)
        self.has_id |= command.startswith("ID ")
        is_unsafe = relay.demands_id and not self.has_id and command.startswith(("SELECT", "EXAMINE"))
        if refusal := "NO SELECT Unsafe Login" if is_unsafe else relay.refusal(command):
            self.wfile.write(f"{tag} {refusal}\r\n".encode())
        else:
            upstream.sendall(relay.reword_command(line))

    def pass_answers(self, upstream):
        with suppress(OSError):
            for line in upstream.makefile("rb"):
                if self.fatal_tag and line.startswith(self.fatal_tag + b" "):
                    break
                self.request.sendall(self.server.reword_answer(line))
            self.request.shutdown(socket.SHUT_RDWR)


@contextmanager
def running_relay(port, *, demands_id=False):
    with Relay(port, demands_id) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
