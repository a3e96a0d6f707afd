"""A real Dovecot on loopback, with a certificate from a test authority. Any user name is an account of its own."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from imapclient import IMAPClient

from nbspam.system import WINDOWS
from tests.support.programs import program
from tests.wine.dovecots import borrowed

if not WINDOWS:
    import grp
    import pwd

PASSWORD = "opensesame"
PATIENCE = 30

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
hostname = mx.example
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_login_user = {login_user}
default_internal_user = {internal_user}
default_internal_group = {internal_group}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}/homes/%u allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot(NamedTuple):
    folder: Path
    port: int
    """Plain, with STARTTLS on offer unless the settings have `ssl = no`."""
    tls_port: int

    @property
    def authority(self):
        """The certificate to trust, for $SSL_CERT_FILE."""
        return self.folder / "authority.pem"

    def maildir(self, user):
        return self.folder / "homes" / user / "Maildir"

    def log(self):
        return (self.folder / "log").read_text()

    def client(self, user):
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=PATIENCE)
        client.login(user, PASSWORD)
        return client


def mail_user():
    """Dovecot keeps no mail as root."""
    return pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")


@contextmanager
def running_dovecot(settings=""):
    """`settings` are added to the configuration, with `{folder}` standing for the server's own folder."""
    if WINDOWS:
        with borrowed(settings) as (folder, *ports):
            yield Dovecot(Path(folder).absolute(), *ports)
        return
    program("imap-login", "dovecot-imapd")
    with tempfile.TemporaryDirectory() as name:
        server = Dovecot(Path(name), *_free_ports(2))
        _prepare(server, settings)
        process = subprocess.Popen([program("dovecot", "dovecot-imapd"), "-F", "-c", server.folder / "dovecot.conf"])
        try:
            _wait_for(server, process)
            yield server
        finally:
            process.terminate()
            process.wait(PATIENCE)


def _prepare(server, settings):
    folder, user = server.folder, mail_user()
    folder.chmod(0o755)
    (folder / "homes").mkdir()
    os.chown(folder / "homes", user.pw_uid, user.pw_gid)
    _make_certificates(folder)
    internal = user if os.getuid() else pwd.getpwnam("dovecot")
    config = _CONFIG.format(
        **server._asdict(),
        password=PASSWORD,
        uid=user.pw_uid,
        gid=user.pw_gid,
        login_user=user.pw_name if os.getuid() else "dovenull",
        internal_user=internal.pw_name,
        internal_group=grp.getgrgid(internal.pw_gid).gr_name,
    )
    (folder / "dovecot.conf").write_text(config + settings.replace("{folder}", str(folder)), encoding="utf-8")


def _make_certificates(folder):
    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", f"{name}.key"]
        command = [program("openssl"), "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("authority", "-addext", "keyUsage=keyCertSign")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    make("server", "-CA", "authority.pem", "-CAkey", "authority.key", *extensions)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _wait_for(server, process):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", server.port)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.02)
    raise RuntimeError("Dovecot did not start")
