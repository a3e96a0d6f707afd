"""The recipes that the docs print, run by the real programs. Dovecot has a file of its own."""

import os
import re
import shlex
import stat
from pathlib import Path

import pytest

import nbspam

FORGED = b"X-Nbspam: spam; probability=1\nX-Spam-Flag: YES\nX-Spam-Level: *****\n"


def script(path, text):
    path.write_text(text, encoding="utf-8")
    path.chmod(0o700)
    return path


@pytest.fixture
def maildir(tmp_path):
    path = tmp_path / "home" / "Maildir"
    for folder in (path, path / ".Junk"):
        for part in ("cur", "new", "tmp"):
            (folder / part).mkdir(parents=True)
    return path


def delivered(maildir):
    """The folder and the bytes of the one message, which is taken out."""
    (path,) = [*maildir.glob("**/new/*"), *maildir.glob("**/cur/*")]
    content = path.read_bytes()
    path.unlink()
    return path.parent.parent.name.replace("Maildir", "Inbox").lstrip("."), content


@pytest.fixture
def own_model(model, maildir):
    path = maildir.parent / ".local/share/nbspam/model.npz"
    path.parent.mkdir(parents=True)
    path.symlink_to(model)


@pytest.fixture
def dying(paths, tmp_path):
    """An nbspam that is killed partway through its output."""
    paths["/usr/local/bin/nbspam"] = script(tmp_path / "dying", "#!/bin/sh\nhead -c 20\nkill -9 $$\n")


@pytest.fixture
def procmail(program, recipe, run, maildir, own_model, tmp_path):
    def deliver(message, title="~/.procmailrc"):
        rules = script(tmp_path / "procmailrc", recipe(title) + recipe("Unsure mail, at the end of ~/.procmailrc"))
        run(program("procmail"), "-m", f"HOME={maildir.parent}", f"DEFAULT={maildir}/", rules, stdin=message)

    return deliver


@pytest.fixture
def maildrop(program, recipe, run, maildir, own_model, tmp_path):
    def deliver(message, code=0):
        private = f'HOME="{maildir.parent}"\nDEFAULT="{maildir}/"\n'
        rules = script(tmp_path / "mailfilter", private + recipe("~/.mailfilter"))
        run(program("maildrop"), rules, stdin=message, code=code)

    return deliver


@pytest.fixture
def spamc(program, procmail, paths, server):
    program("spamc")
    paths["/run/nbspam/nbspam.sock"] = server.address
    return lambda message: procmail(message, "~/.procmailrc, with the server")


@pytest.mark.parametrize("agent", ["procmail", "maildrop", "spamc"])
def test_spam_is_filed_as_junk_and_ham_is_not_even_if_forged(agent, request, maildir, spam, ham):
    deliver = request.getfixturevalue(agent)
    deliver(spam)
    folder, content = delivered(maildir)
    assert folder == "Junk" and content.startswith(b"X-Nbspam: spam;") and spam in content
    deliver(FORGED + ham)
    folder, content = delivered(maildir)
    assert folder == "Inbox" and content.startswith(b"X-Nbspam: ham;") and ham in content


@pytest.mark.parametrize("agent", ["procmail", "maildrop"])
def test_mail_arrives_without_a_model(agent, request, maildir, model, spam):
    model.unlink()
    request.getfixturevalue(agent)(spam)
    folder, content = delivered(maildir)
    assert folder == "Inbox" and content.startswith(b"X-Nbspam: unsure; error=no-model\n" + spam)


def test_procmail_files_unsure_mail_apart(procmail, maildir, unsure):
    procmail(unsure)
    assert delivered(maildir)[0] == "Unsure"


def test_procmail_delivers_the_original_if_the_filter_is_killed(procmail, dying, maildir, spam):
    procmail(spam)
    folder, content = delivered(maildir)
    assert folder == "Inbox" and content.startswith(spam)


def test_maildrop_defers_if_the_filter_is_killed(maildrop, dying, maildir, spam):
    maildrop(spam, code=os.EX_TEMPFAIL)
    assert not list(maildir.glob("**/new/*"))


def test_the_spamc_recipe_classifies_mail_over_500_kb(spamc, maildir, ham):
    large = ham + b"See you at lunch.\n" * 30_000
    spamc(large)
    content = delivered(maildir)[1]
    assert content.startswith(b"X-Nbspam: ham;") and large in content


def test_the_spamc_recipe_delivers_while_the_server_is_down(spamc, paths, maildir, spam, tmp_path):
    paths["/run/nbspam/nbspam.sock"] = tmp_path / "nobody.sock"
    spamc(spam)
    folder, content = delivered(maildir)
    assert folder == "Inbox" and content.startswith(spam)


@pytest.fixture
def postfix(recipe, run, model, tmp_path):
    def hand_over(message, sendmail_code=0, code=0):
        script(tmp_path / "sendmail", f'#!/bin/sh\necho "$@"\ncat\nexit {sendmail_code}\n')
        content_filter = script(tmp_path / "nbspam-postfix", recipe("/usr/local/bin/nbspam-postfix"))
        return run(content_filter, "-f", "a@example.com", "--", "b@example.com", stdin=message, code=code).stdout

    return hand_over


def test_the_postfix_script_hands_back_the_stamped_message(postfix, spam):
    arguments, header, rest = postfix(spam).split(b"\n", 2)
    assert arguments == b"-G -i -f a@example.com -- b@example.com"
    assert header.startswith(b"X-Nbspam: spam;") and rest == spam


def test_the_postfix_script_defers_if_sendmail_fails(postfix, spam):
    postfix(spam, sendmail_code=os.EX_UNAVAILABLE, code=os.EX_TEMPFAIL)


def test_the_postfix_script_defers_and_sends_nothing_if_the_filter_is_killed(postfix, dying, spam):
    assert postfix(spam, code=os.EX_TEMPFAIL) == b""


@pytest.fixture
def smtp(exim, recipe, run, paths, server, tmp_path):
    """Give a message to an Exim that looks up no name and delivers nothing."""
    paths["/run/nbspam/nbspam.sock"] = server.address

    def talk(message, *mode):
        main, acl = recipe("Exim's main section"), recipe('Exim\'s DATA ACL, before its last "accept"')
        config = f"""
            exim_user = {os.getuid()}
            exim_group = {os.getgid()}
            spool_directory = {tmp_path}/spool
            log_file_path = {tmp_path}/%slog
            primary_hostname = mx.example
            host_lookup =
            helo_lookup_domains =
            rfc1413_hosts =
            tls_advertise_hosts =
            keep_environment =
            queue_only
            acl_smtp_rcpt = accept
            acl_smtp_data = data
            {main}
            begin acl
            data:
            {acl}
            accept logwrite = added: $headers_added
        """
        envelope = b"HELO client.example\nMAIL FROM:<a@example.com>\nRCPT TO:<b@mx.example>\nDATA\n"
        dialogue = (envelope + message + b".\nQUIT\n").replace(b"\n", b"\r\n")
        done = run(exim, "-C", script(tmp_path / "exim.conf", config.rstrip(" ")), *mode, stdin=dialogue)
        assert b"250 OK id=" in done.stdout, done.stdout + done.stderr
        return done.stderr.decode()

    return talk


def headers_added(smtp, message):
    return re.search(r"(?m)^LOG: .*added: (.*)", smtp(message, "-bh", "127.0.0.1"))[1]


def test_exim_flags_spam_and_only_spam(smtp, spam, ham):
    added = headers_added(smtp, spam)
    assert "X-Nbspam: spam;" in added and "X-Spam-Flag: YES" in added
    added = headers_added(smtp, ham)
    assert "X-Nbspam: ham;" in added and "X-Spam-Flag" not in added


def test_exim_queues_our_header_and_not_a_forged_one(smtp, ham, tmp_path):
    smtp(FORGED + ham, "-bs")
    (spooled,) = tmp_path.glob("spool/input/*-H")
    # In the spool, a header has its length and a type in front, and the type of a removed one is "*".
    assert re.findall(r"(?m)^\d{3}  (X-(?:Nbspam|Spam-\w+): [\w*]+)", spooled.read_text()) == ["X-Nbspam: ham"]


def test_exim_accepts_mail_unflagged_while_the_server_is_down(smtp, paths, spam, tmp_path):
    paths["/run/nbspam/nbspam.sock"] = tmp_path / "nobody.sock"
    assert "X-" not in headers_added(smtp, spam)


@pytest.fixture
def shell(recipe, run, executable, tmp_path):
    environment = {**os.environ, "PATH": f"{Path(executable).parent}:/usr/bin:/bin"}
    return lambda title, code=0: run("sh", "-c", recipe(title), code=code, env=environment, cwd=tmp_path)


def test_the_systemd_unit_starts_a_server_for_its_group(recipe, launch, model, spam):
    command = re.search(r"(?m)^ExecStart=(.*)", recipe("/etc/systemd/system/nbspam.service"))[1]
    server = launch(shlex.split(command))
    assert stat.S_IMODE(os.stat(server.address).st_mode) == 0o660
    assert server.ask("SYMBOLS", spam).body == b"NBSPAM_SPAM"


def test_a_user_of_the_server_is_taught_listed_and_undone(program, recipe, launch, shell, executable, model, ham):
    program("spamc")
    server = launch([executable, *shlex.split(recipe("Serve personal models"), comments=True)[1:]])
    model.with_name("message.eml").write_bytes(ham)
    taught, listed, undone = shell("Teach, list and undo for one user").stdout.decode().splitlines()
    assert "successfully" in taught and "spam" in listed and listed.split()[0] in undone
    assert server.ask("SYMBOLS", ham, "User: alice@example.com").body == b"NBSPAM_HAM"


def test_the_health_check_passes_only_while_the_server_classifies(program, shell, serve, model, ham, tmp_path):
    program("spamc")
    model.unlink()
    server = serve("--allow-tell")
    shell("Health check", code=1)
    (tmp_path / "message.eml").write_bytes(ham)
    shell("Teach the server a message")
    shell("Health check")
    server.stop()
    shell("Health check", code=1)


def test_restoring_the_backup_undoes_a_replacement_and_can_be_undone(shell, model, sample_model, ham):
    nbspam.export(model, model=sample_model)
    nbspam.learn("spam", ham, model=model)
    shell("Restore the backup")
    assert not nbspam.load(model).classify(ham).is_spam
    shell("Restore the backup")
    assert nbspam.load(model).classify(ham).is_spam


def test_restoring_the_backup_mends_a_damaged_model_and_keeps_the_backup(shell, model, sample_model, spam):
    nbspam.export(model, model=sample_model)
    model.write_bytes(model.read_bytes()[:1_000])
    shell("Restore the backup")
    assert nbspam.load(model).classify(spam).is_spam
    assert nbspam.load(f"{model}.bak").classify(spam).is_spam
