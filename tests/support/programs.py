"""The mail programs that tests run."""

import os
import shutil

import pytest


def program(name, package=None):
    """The path of a mail program, without which the test is skipped."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin:/usr/lib/dovecot")
    return path or lacking(f"needs {name}, from the Debian package {package or name}")


def lacking(reason):
    (pytest.fail if os.environ.get("NBSPAM_REQUIRE_MAIL_PROGRAMS") == "1" else pytest.skip)(reason)
