import io
import os

import pytest

from nbspam import limits
from nbspam.items import Item, Skipped, read_blocks
from nbspam.sources.streams import split_lines

LINES = ["明天上午讨论项目进度，请大家准时参加", "Cheap watches, order today", "恭喜您中奖了，请点击链接领取", "谢谢"]


def read(data):
    return list(split_lines(read_blocks(io.BufferedReader(io.BytesIO(data)), "in"), "in"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("is_ended", [True, False])
def test_encoding_and_line_ends_change_no_line(encoding, end, is_ended):
    data = (end.join(LINES) + end * is_ended).encode(encoding)
    assert read(data) == [Item(f"in:{number}", line) for number, line in enumerate(LINES, 1)]


def test_chinese_after_a_long_ascii_start_is_read():
    data = b"hello\n" * 50_000 + "\n".join(LINES).encode("gbk")
    assert [item.content for item in read(data)[-4:]] == LINES


def test_each_newline_gets_exactly_one_result():
    assert read("a\rb\u2028c\n \nd\n".encode()) == [
        Item("in:1", "a\rb\u2028c"),
        Skipped("in:2", "empty"),
        Item("in:3", "d"),
    ]


def test_a_line_on_an_open_pipe_comes_out_at_once():
    reading, writing = os.pipe()
    # Waiting for more would hang the test; without blocking it ends the input instead.
    os.set_blocking(reading, False)
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        items = split_lines(read_blocks(source, "-"), "-")
        for line in ["a", *LINES]:
            sink.write(line.encode() + b"\n")
            assert next(items).content == line


def test_an_oversized_line_is_skipped_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100)
    monkeypatch.setattr("nbspam.items.BLOCK_BYTES", 16)
    large, small = read(b"x" * 500 + b"\nhello\n")
    assert large.error
    assert small == Item("in:2", "hello")
