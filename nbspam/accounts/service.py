"""The background service that sorts all accounts, under each kind of service manager."""

import json
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_config_path

from nbspam.store.files import replacing
from nbspam.store.loading import version_of

# A service does not inherit the shell's variables. These find the accounts, their secrets and their servers' authority.
_VARIABLES = ("PATH", "XDG_CONFIG_HOME", "SSL_CERT_FILE", "PYTHON_KEYRING_BACKEND", "LANGUAGE", "LC_ALL", "LANG")
_RUN_KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
_POLL_SECONDS = 0.5
_UNIT = """[Unit]
Description=nbspam, which sorts spam out of the inbox

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=60

[Install]
WantedBy=default.target
"""


class Service(NamedTuple):
    """A file that a service manager reads, and the commands that make it do so."""

    path: Path
    content: bytes
    to_start: list[list[str]]
    to_stop: list[str]

    def is_installed(self) -> bool:
        return self.path.exists()

    def start(self) -> bool:
        """Install it and start it anew. Returns whether that worked, and otherwise leaves nothing new."""
        was_installed = self.is_installed()
        self.remove()
        with replacing(str(self.path)) as draft:
            draft.write(self.content)
        if not (has_started := all(map(_succeeds, self.to_start))) and not was_installed:
            self.remove()
        return has_started

    def remove(self) -> None:
        if self.is_installed():
            _succeeds(self.to_stop)
            self.path.unlink()


def service() -> Service:
    return {"darwin": _launchd, "win32": _at_logon}.get(sys.platform, _systemd)()


def _systemd() -> Service:
    def quoted(words: list[str]) -> str:
        return " ".join(json.dumps(word, ensure_ascii=False) for word in words).replace("%", "%%").replace("$", "$$")

    path, control = user_config_path("systemd") / "user/nbspam-sort.service", ["systemctl", "--user"]
    unit = os.fsencode(_UNIT.format(command=quoted(_command("--watch"))))
    to_start = [[*control, "daemon-reload"], [*control, "enable", "--now", path.name]]
    return Service(path, unit, to_start, [*control, "disable", "--now", path.name])


def _launchd() -> Service:
    path, log = Path.home() / "Library/LaunchAgents/nbspam.sort.plist", Path.home() / "Library/Logs/nbspam.log"
    agent = {"Label": path.stem, "ProgramArguments": _command("--watch"), "KeepAlive": True, "ThrottleInterval": 60}
    content, where = plistlib.dumps(agent | {"StandardErrorPath": str(log)}), [f"gui/{os.getuid()}", str(path)]
    return Service(path, content, [["launchctl", "bootstrap", *where]], ["launchctl", "bootout", *where])


def _at_logon() -> Service:
    """Windows starts the watcher from the registry, and pythonw opens no window. The file is the watcher's to read."""
    program, arguments = str(Path(sys.executable).with_name("pythonw.exe")), "-P -m nbspam sort --watch"
    reg, value = os.path.expandvars(r"%SystemRoot%\System32\reg.exe"), [_RUN_KEY, "/v", "nbspam", "/f"]
    at_once = f"import os; os.startfile({program!r}, arguments={arguments!r}, cwd={str(Path.home())!r})"
    to_start = [[reg, "add", *value, "/d", f'"{program}" {arguments}'], [sys.executable, "-c", at_once]]
    path = user_config_path("nbspam", appauthor=False) / "watcher.on"
    return Service(path, b"The watcher stops when this file changes or goes.", to_start, [reg, "delete", *value])


def run_unattended() -> None:
    """Give the watcher what Windows does not: a log, and a way to be stopped that lets it finish a move."""

    def stop_when_told() -> None:
        while version_of(str(path)) == at_start:
            time.sleep(_POLL_SECONDS)
        signal.raise_signal(signal.SIGINT)

    at_start = version_of(str(path := service().path))
    sys.stdout, sys.stderr = None, path.with_suffix(".log").open("w", 1, "utf-8", "backslashreplace")
    threading.Thread(target=stop_when_told, daemon=True).start()


def cron_line() -> str:
    """It prints nothing, since cron would send that as mail. `status` shows any fault."""
    return f"*/5 * * * * {shlex.join(_command())} >/dev/null 2>&1".replace("%", r"\%")


def _command(*options: str) -> list[str]:
    variables = [f"{name}={os.environ[name]}" for name in _VARIABLES if os.environ.get(name)]
    # With -P, a folder named nbspam in the service's working folder is not taken for the package.
    return ["/usr/bin/env", *variables, sys.executable, "-P", "-m", "nbspam", "sort", *options]


def _succeeds(command: list[str]) -> bool:
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True).returncode
