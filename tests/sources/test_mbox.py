import gzip
import io
import tracemalloc

import pytest

from nbspam import limits
from nbspam.errors import DataError, LimitError
from nbspam.items import Item, Skipped, guarded, read_blocks
from nbspam.sources.streams import split_mbox

FROM = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"
MAILS = [b"Subject: %d\n\n%s\n" % (number, b"word " * 37 * number) for number in range(1, 9)]


def mbox(mails, from_line=FROM):
    return b"".join(from_line + mail + b"\n" for mail in mails)


def read(data):
    return list(guarded(split_mbox(read_blocks(io.BufferedReader(io.BytesIO(data)), "box"), "box"), "box"))


@pytest.mark.parametrize("size", [2, 7, 100, 513, 2**18])
def test_messages_come_back_whole_wherever_the_blocks_end(size, monkeypatch):
    monkeypatch.setattr("nbspam.items.BLOCK_BYTES", size)
    assert [item[:2] for item in read(mbox(MAILS))] == [(f"box:{n}", mail) for n, mail in enumerate(MAILS, 1)]


@pytest.mark.parametrize(
    "from_line",
    [
        b"From - Mon Jan 01 10:00:00 2024\n",
        b"From 1787@xxx Mon Jan 01 10:00:00 +0000 2024\n",
        b"From ann@example.org Mon, 1 Jan 2024 10:00:00 +0000\n",
        b"From ann@example.org\n",
        b"From \n",
    ],
)
def test_every_mail_programs_from_line_separates(from_line):
    assert [item.content for item in read(mbox(MAILS, from_line))] == MAILS


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf\n" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
    ],
)
def test_the_way_an_mbox_is_saved_changes_no_message(save):
    assert [item.content.replace(b"\r", b"") for item in read(save(mbox(MAILS)))] == MAILS


def test_a_sentence_that_starts_with_from_splits_nothing():
    mail = b"Subject: hours\n\nFrom Monday we open at 9:00\nNote: not in 2024\n\nFrom Ann\nPS: bye\n"
    assert [item.content for item in read(mbox([mail]))] == [mail]


def test_one_level_of_from_quoting_is_undone():
    [item] = read(mbox([b"Subject: a\n\n>From here\n>>From there\n> From afar\n"]))
    assert item.content == b"Subject: a\n\nFrom here\n>From there\n> From afar\n"


@pytest.mark.parametrize("flag", [b"X-Mozilla-Status: 0009", b"X-Mozilla-Status2: 00200000", b"X-Status: AD"])
def test_a_deleted_flag_counts_in_the_header_only(flag):
    deleted, kept = read(mbox([flag + b"\n\nhello\n", b"X-Mozilla-Status: 0001\n\n" + flag + b"\n"]))
    assert deleted == Skipped("box:1", "flagged as deleted")
    assert isinstance(kept, Item)


def test_arrival_is_the_from_lines_time_where_that_is_a_time():
    lines = [FROM, b"From a@b Mon Jan  1 18:30:00 +0830 2024\n", b"From a@b Mon Feb 31 10:00:00 2024\n"]
    items = read(b"".join(line + MAILS[0] for line in lines))
    assert [item.arrival for item in items] == [1704103200, 1704103200, None]


def test_an_oversized_message_is_skipped_in_constant_memory(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2**20)
    data = mbox([b"x" * 2**24, MAILS[0]])
    tracemalloc.start()
    large, small = read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(large.error, LimitError)
    assert small.content == MAILS[0]
    assert peak < 2**22


def test_a_cut_off_gzip_gives_its_first_messages_and_then_a_fault():
    *items, last = read(gzip.compress(mbox(MAILS))[:-10])
    assert items[0].content == MAILS[0]
    assert isinstance(last.error, DataError)


def test_an_empty_mbox_has_no_messages():
    assert read(b"") == read(b"\n\n") == []
