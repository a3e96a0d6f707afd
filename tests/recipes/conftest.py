"""A throw-away Debian 13 system, in which the recipes are installed as the docs print them. Start with ./run."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.conftest import ham, sample_model, samples, spam  # noqa: F401
from tests.delivery.pages import block

_LAUNCHER = """#!/usr/bin/python3 -I
import sys
sys.path.insert(0, "/opt/nbspam")
from nbspam.cli import main
main()
"""
_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin"}


class System:
    def __init__(self, root):
        self.root = root

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, inside, text, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(mode)

    def save(self, title, mode=0o644):
        """Put a block of the docs in the file that its title names."""
        self.write(title.partition(",")[0], block(title), mode)

    def start(self, script, **options):
        return subprocess.Popen(["/usr/sbin/chroot", self.root, "sh", "-ec", script], env=_ENVIRONMENT, **options)

    def run(self, script):
        assert self.start(script, stdin=subprocess.DEVNULL).wait(60) == 0, script


@pytest.fixture(scope="module")
def system(sample_model):  # noqa: F811
    if os.getppid() != 1 or socket.gethostname() != "mx.example":
        pytest.exit("these checks start mail servers, so run them through tests/recipes/run", 64)
    with tempfile.TemporaryDirectory() as name:
        root, changes, work = (Path(name, part) for part in ("root", "changes", "work"))
        for folder in (root, changes, work):
            folder.mkdir()
        layers = f"lowerdir={os.environ['DEBIAN_13']},upperdir={changes},workdir={work}"
        subprocess.run(["mount", "-t", "overlay", "overlay", "-o", layers, root], check=True)
        try:
            subprocess.run(["mount", "-t", "proc", "proc", root / "proc"], check=True)
            yield _prepared(System(root), sample_model)
        finally:
            subprocess.run(["umount", "--lazy", root], check=True)


def _prepared(system, model):
    system.write("/usr/local/bin/nbspam", _LAUNCHER, 0o755)
    system.write("/etc/hosts", "127.0.0.1 localhost mx.example\n")
    system.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\nservices: files\n")
    system.write("/etc/resolv.conf", "")
    system.run("install -d -m 700 /var/lib/nbspam")
    system.path("/var/lib/nbspam/model.npz").write_bytes(model.read_bytes())
    system.run("chmod 600 /var/lib/nbspam/model.npz")
    return system
