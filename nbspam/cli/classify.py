"""The commands that give verdicts: `classify`, `filter` and `serve`."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

from nbspam.bayes.settings import JUNK_BAR, UNSURE_BAR
from nbspam.cli import options
from nbspam.cli.judging import classify, filter_message
from nbspam.errors import UnavailableError, UsageError
from nbspam.system import WINDOWS

_BARS = f"Default: spam from {JUNK_BAR}, and unsure from {UNSURE_BAR} to that."


def _min_confidence(default: str) -> Callable[[options.Command], options.Command]:
    return options.min_confidence(None, f"Say unsure if the winner's probability is below P. {default}")


@click.command("classify")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.model
@options.base
@options.lines
@options.mbox
@options.as_json
@_min_confidence(f"Default: 0, but -q needs {JUNK_BAR} for spam.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing. Exit 0 for spam, 1 for not spam, 2 for unsure.")
@options.jobs
def classify_command(**given: Any) -> int:
    """Classify standard input, or every message under the paths.

    Prints the label, the log-odds and the probability of spam, and for paths the source, separated by tabs.

    \b
    Examples:
      nbspam classify < message.eml
      nbspam classify --json ~/Maildir
    """
    return classify(**given)


@click.command("filter")
@options.model
@options.base
@_min_confidence(_BARS)
@click.option("--header", type=click.Choice(["spamassassin"]), help="Also write X-Spam-Status and X-Spam-Flag.")
def filter_command(**given: Any) -> int:
    """Copy a message from standard input to standard output, with an X-Nbspam header.

    Whatever goes wrong, the whole message comes out, marked unsure, and the exit code is 0. It is 75 only if the
    message cannot be read or written.

    \b
    Example:
      nbspam filter < message.eml
    """
    return filter_message(**given)


@click.command("serve")
@options.model
@click.option("--socket", "path", type=options.PATH, help="A Unix socket. Default: nbspam.sock beside the model.")
@click.option("--socket-mode", metavar="MODE", help="The socket's permissions, in octal. Default: 600.")
@click.option("--listen", metavar="[HOST:]PORT", help="A TCP port, on 127.0.0.1 unless HOST is named.")
@click.option("--users", type=options.PATH, metavar="DIR", help="Give each user a personal model in this folder.")
@click.option("--allow-tell", is_flag=True, help="Let every client correct the model or, with --users, any user's.")
@click.option("-q", "--quiet", is_flag=True, help="Log only faults, and no verdicts or corrections.")
@_min_confidence(_BARS)
@options.jobs
def serve_command(
    model: str | None,
    path: str | None,
    socket_mode: str | None,
    listen: str | None,
    users: str | None,
    allow_tell: bool,
    quiet: bool,
    min_confidence: float | None,
    jobs: int | None,
) -> None:
    """Keep the model warm, and answer spamc, Exim and other spamd clients.

    \b
    Examples:
      nbspam serve --socket nbspam.sock
      nbspam serve --listen 783
      nbspam serve --users users/ --allow-tell
    """
    if WINDOWS:
        raise UnavailableError("serve does not run on Windows. Use nbspam filter, or nbspam classify --lines.")
    from nbspam.cli.output import complain
    from nbspam.delivery import server
    from nbspam.delivery.service import Service
    from nbspam.store.files import model_path
    from nbspam.workers import cores

    if listen is not None and (path or socket_mode):
        raise UsageError("--listen cannot be combined with --socket or --socket-mode.")
    if not re.fullmatch("0?[0-7]{3}", mode := socket_mode or "600"):
        raise UsageError("--socket-mode takes three octal digits, such as 660.")
    model = model_path(model)
    path = path or os.path.join(os.path.dirname(model), "nbspam.sock")
    server.prepare()
    service = Service(model, complain, min_confidence=min_confidence, allow_tell=allow_tell, users=users, quiet=quiet)
    with server.unix_listener(path, int(mode, 8)) if listen is None else server.tcp_listener(listen) as listener:
        complain("listening on " + (path if listen is None else "{}:{}".format(*listener.getsockname())))
        server.serve(listener, service, jobs or cores())
