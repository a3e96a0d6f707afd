import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.delivery.pages import block
from tests.support import programs

PATIENCE = 30


class Reply(NamedTuple):
    code: int
    fields: dict[str, str]
    body: bytes


class Client(socket.socket):
    def reply(self):
        with self, self.makefile("rb") as stream:
            status = stream.readline().split()
            lines = iter(lambda: stream.readline().decode().strip(), "")
            fields = dict(line.split(": ", 1) for line in lines)
            return Reply(int(status[1]), fields, stream.read())

    def refusal(self):
        """The code alone: a server that closes with bytes unread resets the connection after its first line."""
        with self:
            return int(self.recv(200).split()[1])


class Server:
    """A running `nbspam serve`, in a process group of its own."""

    def __init__(self, command):
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        greeting = self.process.stderr.readline()
        assert greeting.startswith("nbspam: listening on "), greeting
        self.address = greeting.removeprefix("nbspam: listening on ").strip()

    @staticmethod
    def request(verb, message=b"", *fields, version="1.5"):
        lines = [f"{verb} SPAMC/{version}", *fields, f"Content-length: {len(message)}", "", ""]
        return "\r\n".join(lines).encode() + message

    def send(self, data=b""):
        host, colon, port = self.address.rpartition(":")
        client = Client(socket.AF_INET if colon else socket.AF_UNIX)
        client.settimeout(PATIENCE)
        client.connect((host, int(port)) if colon else self.address)
        with suppress(BrokenPipeError, ConnectionResetError):
            client.sendall(data)
        return client

    def ask(self, *request, **options):
        return self.send(self.request(*request, **options)).reply()

    def workers(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def log(self):
        """Returns once the server and every worker have exited, since each holds the pipe."""
        return self.process.communicate(timeout=PATIENCE)[1]

    def stop(self):
        self.process.terminate()
        return self.log()

    def kill(self):
        if not self.process.stderr.closed:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.log()


@pytest.fixture(scope="session")
def patched():
    """The command line of an nbspam that first runs some Python, to lower a limit or to plant a fault."""
    return lambda code: [
        sys.executable,
        "-c",
        f"import sys\nfrom nbspam import cli, limits\n{code}\ncli.main()",
    ]


@pytest.fixture
def launch():
    started = []

    def start(command):
        started.append(Server(command))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def serve(launch, patched, model):
    """Start a server on this test's own model."""
    return lambda *options, patch="": launch([*patched(patch), "serve", "-m", model, "-j", "1", *options])


@pytest.fixture(scope="session")
def server(executable, sample_model, tmp_path_factory):
    """Shared between tests, so it must be left running."""
    path = tmp_path_factory.mktemp("server") / "nbspam.sock"
    running = Server([executable, "serve", "-m", sample_model, "-j", "1", "--quiet", "--socket", path])
    yield running
    running.kill()


@pytest.fixture(scope="session")
def program():
    """The path of a mail program, without which the test is skipped."""
    return programs.program


@pytest.fixture(scope="session")
def exim(program, tmp_path_factory):
    path, config = program("exim4", "exim4-daemon-heavy"), tmp_path_factory.mktemp("exim") / "exim.conf"
    # Without a name, Exim asks the DNS for its own.
    config.write_text("primary_hostname = mx.example\n")
    version = subprocess.run([path, "-C", config, "-bV"], capture_output=True, timeout=PATIENCE)
    if b"Content_Scanning" not in version.stdout:
        programs.lacking("needs an Exim that scans content, from the Debian package exim4-daemon-heavy")
    return path


@pytest.fixture
def paths(executable, tmp_path):
    """What stands in for each path that the docs print."""
    return {
        "/usr/local/bin/nbspam": executable,
        "/var/lib/nbspam": tmp_path,
        "/run/nbspam/nbspam.sock": tmp_path / "nbspam.sock",
        "/usr/sbin/sendmail": tmp_path / "sendmail",
    }


@pytest.fixture
def recipe(paths):
    """The fenced block of the docs that has this comment for a title, with only its paths changed."""
    return lambda title: block(title, paths)


@pytest.fixture(scope="session")
def run():
    def run_program(*command, stdin=b"", code=0, **options):
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run_program
