import bz2
import gzip
import io
import sys
import tarfile
import tracemalloc

import lz4.block
import pytest

from nbspam import limits
from nbspam.errors import DataError, LimitError
from nbspam.sources.corpus import read_corpus
from nbspam.sources.files import read_paths
from nbspam.sources.maildir import Maildir

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAIL = b"Subject: hello\n\n" + b"".join(b"line %d\n" % number for number in range(20_000))
LZ4_MARK = b"Dovecot-LZ4\r\x2a\x9b\xc5"


def dovecot_lz4(data, size=2**16):
    chunks = (lz4.block.compress(data[start : start + size], store_size=False) for start in range(0, len(data), size))
    return LZ4_MARK + size.to_bytes(4) + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)


@pytest.fixture(params=[gzip.compress, bz2.compress, zstd.compress, dovecot_lz4], ids=["gz", "bz2", "zstd", "lz4"])
def compress(request):
    return request.param


def test_a_compressed_message_is_read_from_a_file_a_maildir_and_standard_input(tree, cli, compress):
    tree({"m/cur/1:2,S": compress(MAIL)})
    mailbox = Maildir("m")
    [(_, sorted_item)] = mailbox.read(mailbox.folders()[0], ["1"])
    assert [item.content for item in (*read_paths(["m", "m/cur/1:2,S"]), sorted_item)] == [MAIL] * 3
    assert "claim it" in cli("inspect", "--text", "-", stdin=compress(b"Subject: a\n\nclaim it\n")).out


def test_a_small_file_that_unpacks_past_the_limit_is_never_held(tree, monkeypatch, compress):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2**20)
    tree({"bomb": compress(b"x" * 2**25)})
    tracemalloc.start()
    [skipped] = read_paths(["bomb"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(skipped.error, LimitError)
    assert peak < 2**23


def test_an_lz4_chunk_larger_than_dovecot_writes_is_refused(tree):
    tree({"bomb": dovecot_lz4(b"x" * 2**22, 2**31)})
    assert [item.reason for item in read_paths(["bomb"])] == ["damaged compression"]


def test_a_cut_off_file_is_a_fault_and_the_batch_goes_on(tree, compress):
    tree({"m/a": compress(MAIL)[:-20], "m/b": MAIL})
    cut, whole = read_paths(["m"])
    assert isinstance(cut.error, DataError) and cut.reason.startswith("damaged")
    assert whole.content == MAIL


def test_a_compressed_archive_is_still_refused(tree, compress):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as writer:
        writer.addfile(tarfile.TarInfo("a.eml"))
    tree({"a": compress(archive.getvalue())})
    assert [item.reason for item in read_paths(["a"])] == ["an archive or Office file"]


def test_the_suffix_of_compression_is_no_part_of_a_name(tree):
    entry = b"From ann@example.org Mon Jan  1 10:00:00 2024\nSubject: hello\n\nHi\n"
    tree({"c/spam.mbox.bz2": bz2.compress(entry), "c/ham/rows.csv.zst": zstd.compress(b"hello\nbye\n")})
    assert [item.label for item in read_corpus(["c"])] == ["ham", "ham", "spam"]
