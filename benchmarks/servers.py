"""Start nbspam's server and rspamd on private addresses, and load them with clients."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import NBSPAM, tree_megabytes
from nbspam.items import Item
from nbspam.workers import cores

CLIENTS = 4
_START_SECONDS = 60

# Its Bayes classifier alone, with a worker on each core as nbspam has. Its resolver is pointed at a closed local port.
_RSPAMD = """
options {{
  filters = ""; disable_monitoring = true; dns {{ nameserver = ["127.0.0.1:{unused}"]; }}
  tempdir = "{folder}"; hs_cache_dir = "{folder}"; pidfile = "{folder}/rspamd.pid"; control_socket = "{folder}/control";
  url_tld = "/usr/share/rspamd/effective_tld_names.dat";
}}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 100; }}
worker "normal" {{ bind_socket = "127.0.0.1:{scanner}"; count = {cores}; }}
worker "controller" {{
  bind_socket = "127.0.0.1:{controller}"; secure_ip = "127.0.0.1"; stats_path = "{folder}/stats";
}}
classifier "bayes" {{
  backend = "redis"; servers = "127.0.0.1:{redis}"; new_schema = true; cache {{}}
  tokenizer {{ name = "osb"; }} min_tokens = 11; min_learns = 200;
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
}}
group "statistics" {{ symbols {{ "BAYES_SPAM" {{ weight = 5; }} "BAYES_HAM" {{ weight = -3; }} }} }}
"""


class Server(NamedTuple):
    is_spam: Callable[[bytes], bool]
    processes: list[subprocess.Popen]
    port: int

    def seconds_each(self, mails: list[bytes]) -> float:
        with ThreadPoolExecutor(CLIENTS) as clients:
            start = time.perf_counter()
            found = sum(clients.map(lambda first: sum(map(self.is_spam, mails[first::CLIENTS])), range(CLIENTS)))
            elapsed = time.perf_counter() - start
        if not 0 < found < len(mails):
            raise RuntimeError("the server gave every message one verdict, so it is not classifying")
        return elapsed / len(mails)

    def megabytes(self) -> float:
        return sum(tree_megabytes(process.pid) for process in self.processes)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _ask(port: int, line: str, mail: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(f"{line}\r\nContent-length: {len(mail)}\r\n\r\n".encode() + mail)
        return b"".join(iter(lambda: connection.recv(65_536), b""))


@contextmanager
def _running(port: int, *arguments: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_open(port):
                if time.monotonic() > deadline or process.poll() is not None:
                    raise RuntimeError(f"{arguments[0]} did not start")
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nbspam_server(model: Path, users: Path | None = None, names: Sequence[str] = ("user",)) -> Iterator[Server]:
    """With a folder for personal models, the requests name each user in turn."""
    port, upcoming = _free_port(), cycle(names)

    def is_spam(mail: bytes) -> bool:
        return b"Spam: True" in _ask(port, f"CHECK SPAMC/1.5\r\nUser: {next(upcoming)}", mail)

    options = ("--users", users) if users else ()
    with _running(port, NBSPAM, "serve", "-m", model, "--listen", port, *options) as process:
        yield Server(is_spam, [process], port)


@contextmanager
def rspamd_server(train: list[Item], folder: Path) -> Iterator[Server]:
    ports = {name: _free_port() for name in ("scanner", "controller", "redis", "unused")}
    (folder / "rspamd.conf").write_text(_RSPAMD.format(folder=folder, cores=cores(), **ports))

    def is_spam(mail: bytes) -> bool:
        reply = _ask(ports["scanner"], "POST /checkv2 HTTP/1.0", mail).partition(b"\r\n\r\n")[2]
        return "BAYES_SPAM" in json.loads(reply).get("symbols", {})

    with ExitStack() as stack:
        redis = ("redis-server", "--bind", "127.0.0.1", "--port", ports["redis"], "--save", "", "--dir", folder)
        processes = [
            stack.enter_context(_running(ports["redis"], *redis)),
            stack.enter_context(_running(ports["controller"], "rspamd", "-f", "-i", "-c", folder / "rspamd.conf")),
        ]
        for item in train:
            _ask(ports["controller"], f"POST /learn{item.label} HTTP/1.0", item.content)
        yield Server(is_spam, processes, ports["scanner"])
