import json
import os
import random
import stat
import struct

import numpy as np
import pytest

import nbspam
from nbspam.errors import MissingError, ModelError, UsageError, WriteError
from nbspam.store import npz
from nbspam.store.document import read_document, write_document

ROWS = [("spam", "cheap pills now"), ("ham", "lunch at noon"), ("spam", "cheap watches"), ("ham", "noon meeting")]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=["npz", "json"])
def small(request, table, tmp_path):
    nbspam.train(table(ROWS), model=(path := tmp_path / f"small.{request.param}"))
    return path


def test_numpy_opens_a_model_without_pickle(sample_model):
    with np.load(sample_model, allow_pickle=False) as members:
        arrays = dict(members)
    assert json.loads(arrays["nbspam"].tobytes())["classes"] == ["ham", "spam"]
    assert "发票" in arrays["tokens"].tobytes().decode().split("\n")
    assert arrays["counts"].shape == (2, len(arrays["keys"]))


@pytest.mark.parametrize("method", ["weighted", "bernoulli"])
def test_export_loses_nothing(samples, tmp_path, spam, method):
    first, copy, back = (tmp_path / name for name in ("a.npz", "b.json", "c.npz"))
    nbspam.train(samples, model=first, method=method)
    nbspam.learn("ham", "周末一起爬山", model=first)
    nbspam.forget(spam, model=first)
    nbspam.export(copy, model=first)
    nbspam.export(back, model=copy)
    assert back.read_bytes() == first.read_bytes()
    assert nbspam.load(copy).classify(spam) == nbspam.load(first).classify(spam)
    assert "发票" in json.loads(copy.read_bytes())["tokens"]


def test_a_json_model_may_be_laid_out_again(table, tmp_path):
    nbspam.train(table(ROWS), model=(path := tmp_path / "m.json"))
    before = nbspam.load(path).classify("cheap")
    path.write_text(
        json.dumps(json.loads(path.read_bytes()), indent=2).replace("1.0,", "1,"), encoding="utf-8-sig", newline="\r\n"
    )
    assert nbspam.load(path).classify("cheap") == before


def test_new_files_are_private_and_the_backup_is_the_old_model(small, table):
    old = small.read_bytes()
    nbspam.train(table(ROWS[:2]), model=small)
    backup = small.with_name(small.name + ".bak")
    assert backup.read_bytes() == old != small.read_bytes()
    assert mode(small) == mode(backup) == 0o600


def test_replacing_keeps_mode_owner_and_symlink(small, table, tmp_path):
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(small, *owner)
    small.chmod(0o640)
    (link := tmp_path / f"link{small.suffix}").symlink_to(small)
    old = small.read_bytes()
    nbspam.train(table(ROWS[:2]), model=link)
    assert link.is_symlink() and small.read_bytes() != old
    for path in (small, small.with_name(small.name + ".bak")):
        assert (mode(path), path.stat().st_uid, path.stat().st_gid) == (0o640, *owner)


@pytest.mark.parametrize("name", ["notes.json", "data.npz"])
def test_a_file_that_is_not_a_model_is_never_replaced(sample_model, table, tmp_path, name):
    path = tmp_path / name
    np.savez(path, x=[1]) if name.endswith("npz") else path.write_text('{"tokens": {}}')
    before = path.read_bytes()
    with pytest.raises(WriteError):
        nbspam.train(table(ROWS), model=path, fresh=True)
    with pytest.raises(WriteError):
        nbspam.export(path, model=sample_model)
    with pytest.raises(ModelError):
        nbspam.learn("spam", "pills", model=path)
    assert path.read_bytes() == before


def test_a_damaged_model_does_not_replace_the_backup(small, table):
    nbspam.train(table(ROWS), model=small)
    good = small.read_bytes()
    small.write_bytes(good[:-50])
    nbspam.train(table(ROWS[:2]), model=small, fresh=True)
    assert small.with_name(small.name + ".bak").read_bytes() == good


def test_another_suffix_is_refused(table, tmp_path):
    with pytest.raises(UsageError, match=r"\.npz or \.json"):
        nbspam.train(table(ROWS), model=tmp_path / "model.db")


def test_a_missing_model_says_how_to_make_one(tmp_path):
    with pytest.raises(MissingError, match="nbspam train"):
        nbspam.load(tmp_path / "none.npz")


def test_a_model_that_is_cut_off_is_refused(small):
    whole = small.read_bytes()
    for length in range(0, len(whole) - 2, 97):
        small.write_bytes(whole[:length])
        with pytest.raises(ModelError):
            nbspam.load(small)


@pytest.mark.parametrize("checked_whole", [True, False])
def test_damage_never_changes_a_verdict(small, monkeypatch, checked_whole):
    if not checked_whole:
        monkeypatch.setattr(npz, "_SMALL_FILE", 0)
    whole, expected = small.read_bytes(), nbspam.load(small).classify("cheap lunch")
    chance, refused = random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        small.write_bytes(damaged)
        try:
            assert nbspam.load(small).classify("cheap lunch") == expected
        except ModelError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("version", ["format", "tokenizer"])
def test_a_newer_model_asks_for_an_upgrade(small, monkeypatch, version):
    monkeypatch.setattr(*((npz, "FORMAT_VERSION") if version == "format" else (npz.tokens, "VERSION")), 0)
    with pytest.raises(ModelError, match="newer nbspam"):
        nbspam.load(small)


@pytest.mark.parametrize(
    ("method", "spoil"),
    [
        ("gaussian", lambda model: model["settings"].update(prior="emp1rical")),
        ("gaussian", lambda model: model["columns"][0]["means"].pop()),
        ("gaussian", lambda model: model["layout"].update(features=[0, 9])),
        ("weighted", lambda model: model["trained"]["parameters"].update(smoothing=0)),
        ("weighted", lambda model: model["tokens"].update(cheap=[-1, 2])),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused_despite_its_checksum(samples, table, tmp_path, method, spoil):
    nbspam.train(
        samples / "fruit.csv" if method == "gaussian" else table(ROWS),
        model=(path := tmp_path / "m.json"),
        method=method,
    )
    document = read_document(path.read_bytes(), "")
    spoil(document)
    with path.open("wb") as file:
        write_document(file, document)
    with pytest.raises(ModelError, match="damaged"):
        nbspam.load(path)


def test_replacing_keeps_an_access_list(small, table):
    # Owner rw, user 1234 rw, group nothing, mask rw, others nothing.
    entries = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(small, "system.posix_acl_access", access)
    except (OSError, AttributeError):
        pytest.skip("this file system has no access lists")
    nbspam.train(table(ROWS[:2]), model=small)
    assert os.getxattr(small, "system.posix_acl_access") == access


def test_the_backup_replaces_no_other_file(small, table):
    (backup := small.with_name(small.name + ".bak")).write_text("notes")
    with pytest.raises(WriteError, match="not an nbspam model"):
        nbspam.train(table(ROWS[:2]), model=small)
    assert backup.read_text() == "notes"


def test_a_newer_model_is_backed_up(small, table, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(npz, "FORMAT_VERSION", 99)
        nbspam.train(table(ROWS), model=small)
    before = small.read_bytes()
    nbspam.train(table(ROWS), model=small, fresh=True)
    assert small.with_name(small.name + ".bak").read_bytes() == before
