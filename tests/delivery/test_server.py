"""Where the server listens, what it bounds, and how it stops."""

import os
import signal
import stat
import time
from pathlib import Path

import pytest

import nbspam
from nbspam import limits
from nbspam.store.files import replacing
from nbspam.workers import cores

TELL_SPAM = ("Message-class: spam", "Set: local")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def eventually(condition):
    for _ in range(1_500):
        if condition():
            return True
        time.sleep(0.02)
    return False


def catch_up(server):
    """A worker takes clients in order, so after this it has read what the earlier ones sent."""
    assert server.ask("PING").code == 0


def begun(server, message):
    """A client that the server has accepted, and that has yet to send the last byte of its message."""
    client = server.send(server.request("PROCESS", message)[:-1])
    catch_up(server)
    return client


def finish(client, message):
    client.sendall(message[-1:])
    return client.reply().body.endswith(message)


def refuses_connections(server):
    try:
        server.send().close()
    except (ConnectionRefusedError, FileNotFoundError):
        return True
    return False


def test_the_default_socket_is_private_and_beside_the_model(serve, model):
    server = serve()
    assert server.address == str(model.with_name("nbspam.sock"))
    assert mode(server.address) == 0o600


def test_socket_mode_lets_a_group_reach_the_socket(serve, tmp_path):
    path = tmp_path / "new" / "spamd"
    serve("--socket", path, "--socket-mode", "660", patch="import os; os.umask(0o022)")
    assert mode(path) == 0o660 and mode(path.parent) & stat.S_IXGRP


def test_a_port_is_on_loopback_unless_a_host_is_named(serve, spam):
    server = serve("--listen", "0")
    assert server.address.startswith("127.0.0.1:")
    assert server.ask("SYMBOLS", spam).body == b"NBSPAM_SPAM"
    assert serve("--listen", "127.0.0.2:0").address.startswith("127.0.0.2:")


@pytest.mark.parametrize("options", ["--listen http", "--listen 70000", "--listen 0 --socket a", "--socket-mode 999"])
def test_a_bad_address_is_a_usage_error(cli, model, options):
    cli("serve", "-m", model, *options.split(), code=os.EX_USAGE)


def test_a_live_servers_socket_is_not_taken(cli, model, server):
    cli("serve", "-m", model, "--socket", server.address, code=os.EX_UNAVAILABLE)
    catch_up(server)


def test_a_file_is_not_replaced_by_the_socket(cli, model):
    cli("serve", "-m", model, "--socket", model, code=os.EX_UNAVAILABLE)
    assert model.is_file()


def test_the_server_does_not_start_without_a_sound_model(cli, model):
    model.write_bytes(model.read_bytes()[:1_000])
    cli("serve", "-m", model, code=os.EX_DATAERR)
    model.unlink()
    cli("serve", "-m", model, code=os.EX_NOINPUT)


def test_there_is_a_worker_for_each_core(launch, executable, model):
    server = launch([executable, "serve", "-m", model])
    assert eventually(lambda: len(server.workers()) == cores())


def test_a_replaced_model_is_used_for_the_next_request(serve, model, ham):
    server = serve()
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_HAM"
    nbspam.learn("spam", ham, model=model)
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_SPAM"


def test_a_served_personal_model_follows_its_base(serve, model, spam, ham, tmp_path):
    nbspam.learn("spam", spam, model=tmp_path / "own.npz", base=model)
    server = serve("-m", tmp_path / "own.npz")
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_HAM"
    nbspam.learn("spam", ham, model=model)
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_SPAM"


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(Path.unlink, id="removed"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:1_000]), id="cut off"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes().replace(b"\x3f", b"\x3e", 500)), id="changed"),
    ],
)
def test_the_old_model_stays_until_a_damaged_one_is_mended(serve, model, sample_model, ham, damage):
    server = serve()
    before = server.ask("REPORT", ham)
    damage(model)
    assert [server.ask("REPORT", ham) for _ in range(2)] == [before, before]
    model.write_bytes(sample_model.read_bytes())
    nbspam.learn("spam", ham, model=model)
    assert server.ask("SYMBOLS", ham).body == b"NBSPAM_SPAM"
    assert server.stop().count("stays in use") == 1


def test_a_message_announced_as_too_large_is_refused_unread(server):
    request = b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % (limits.MESSAGE_BYTES + 1)
    assert server.send(request).refusal() == os.EX_DATAERR


def test_a_message_without_a_length_is_refused_once_it_is_too_large(serve):
    server = serve(patch="limits.MESSAGE_BYTES = 1_000")
    assert server.send(b"PROCESS SPAMC/1.5\r\n\r\n" + b"a" * 1_001).refusal() == os.EX_DATAERR


def test_a_client_that_takes_too_long_is_cut_off(serve):
    with serve(patch="limits.REQUEST_SECONDS = 0.1").send(b"CHECK SPAMC/1.5\r\n") as client:
        assert client.recv(100) == b""


def test_the_oldest_client_makes_room_when_there_are_too_many(serve, ham):
    server = serve(patch="limits.CONNECTIONS = 3")
    oldest, *others = (begun(server, ham) for _ in range(3))
    assert oldest.refusal() == os.EX_TEMPFAIL
    assert all(finish(client, ham) for client in others)


def test_the_largest_request_makes_room_when_memory_is_used_up(serve, ham):
    server = serve(patch="limits.BUFFERED_BYTES = 400_000")
    largest, smaller = begun(server, b"a" * 280_000), begun(server, b"a" * 160_000)
    assert largest.refusal() == os.EX_TEMPFAIL
    assert finish(smaller, b"a" * 160_000)


def test_clients_that_are_slow_to_send_or_to_read_hold_up_no_other(server, ham):
    large = ham + b"more\n" * 400_000
    with server.send():
        sender, reader = begun(server, ham), server.send(server.request("PROCESS", large))
        assert server.ask("SYMBOLS", ham).body == b"NBSPAM_HAM"
        assert finish(sender, ham) and reader.reply().body.endswith(large)


def test_a_tell_that_waits_for_another_writer_holds_up_no_check(serve, model, ham):
    server = serve("--allow-tell")
    with replacing(str(model)):
        teller = server.send(server.request("TELL", ham, *TELL_SPAM))
        catch_up(server)
        assert server.ask("SYMBOLS", ham).body == b"NBSPAM_HAM"
    assert teller.reply().fields == {"DidSet": "local"}


def test_a_request_that_is_cut_off_while_it_queues_is_dropped(serve, model, spam, ham):
    server = serve("--allow-tell", patch="limits.REQUEST_SECONDS = 0.5")
    with replacing(str(model)):
        for client in [server.send(server.request("TELL", message, *TELL_SPAM)) for message in (b"first", ham)]:
            with client:
                assert client.recv(100) == b""
    server.send(server.request("TELL", spam, *TELL_SPAM)).close()
    assert eventually(lambda: nbspam.history(model))
    assert not nbspam.load(model).classify(ham).is_spam


@pytest.mark.parametrize(
    "kill, number", [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_stopping_server_finishes_its_requests(serve, ham, kill, number):
    server = serve("--quiet")
    client = begun(server, ham)
    kill(server.process.pid, number)
    assert eventually(lambda: refuses_connections(server))
    assert finish(client, ham)
    assert (server.log(), server.process.returncode) == ("", 0)
    assert not os.path.exists(server.address)


def test_an_idle_client_cannot_keep_the_server_from_stopping(serve, ham):
    server = serve(patch="import nbspam.delivery.server as w; w._STOP_SECONDS = 0.1; limits.REQUEST_SECONDS = 999")
    with begun(server, ham):
        assert (server.stop(), server.process.returncode) == ("", 0)


def test_sighup_does_not_stop_the_server(serve):
    server = serve()
    catch_up(server)
    os.killpg(server.process.pid, signal.SIGHUP)
    catch_up(server)
    assert (server.stop(), server.process.returncode) == ("", 0)


def test_a_worker_that_dies_is_replaced(serve):
    server = serve()
    catch_up(server)
    (worker,) = server.workers()
    os.kill(worker, signal.SIGKILL)
    assert eventually(lambda: worker not in server.workers())
    catch_up(server)
    assert "another takes its place" in server.stop()


def test_kill_9_leaves_no_worker_and_the_next_server_takes_the_socket(serve):
    server = serve("-j", "2")
    assert eventually(lambda: len(server.workers()) == 2)
    server.process.kill()
    assert server.log() == ""
    assert os.path.exists(server.address)
    catch_up(serve())
