"""The tests of the Dovecot recipe, with Dovecot 2.4 and Debian's own settings."""

import pytest

from tests.delivery.mailhost import SCRIPTS, MailHost, write_at_token_bound
from tests.delivery.pages import block
from tests.delivery.test_dovecot import *  # noqa: F403
from tests.recipes.postfix import eventually
from tests.support.dovecot import PASSWORD

# Any name is a virtual user, as the recipe expects, in the place of Debian's system accounts.
_VIRTUAL_USERS = f"""
passdb static {{
  password = {PASSWORD}
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = vmail
    gid = vmail
    home = /home/vmail/%{{user}}
  }}
}}
"""
_SITE = """
listen = 127.0.0.1
ssl = no
log_path = /var/log/dovecot.log
postmaster_address = postmaster@mx.example
mail_driver = maildir
mail_path = ~/Maildir
mail_inbox_path =
protocol lmtp {
  auth_username_format = %{user | lower}
}
"""


@pytest.fixture(scope="module")
def host(system, sample_model):
    models, log = system.path("/var/lib/nbspam"), system.path("/var/log/dovecot.log")
    write_at_token_bound(sample_model, models / "model.npz")
    system.write("/etc/dovecot/conf.d/auth-system.conf.ext", _VIRTUAL_USERS)
    system.write("/etc/dovecot/conf.d/99-site.conf", _SITE)
    system.run("useradd --create-home vmail && dovecot")
    try:
        eventually(lambda: log.exists() and "starting up" in log.read_text())
        for title in (*SCRIPTS, "/etc/dovecot/conf.d/95-nbspam.conf, for Dovecot 2.4"):
            system.save(title)
        system.run(block("Switch the Dovecot recipe on"))
        eventually(lambda: "SIGHUP" in log.read_text())
        yield MailHost(143, system.path("/run/dovecot/lmtp"), models, system.path("/usr/local/bin/nbspam"), log)
    finally:
        system.run("doveadm stop")
