import pytest

from hpctui.model.results import LogPiece
from hpctui.ui.logs.text import MAX_BYTES, MAX_LINE_LENGTH, LogText


def read(*pieces):
    text = LogText(LogPiece(0, pieces[0], len(pieces[0])))
    for data in pieces[1:]:
        text.append(LogPiece(text.end, data, text.end + len(data)))
    return text


def lines(*pieces):
    text = read(*pieces)
    return [text.line(at).plain for at in range(len(text))]


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        ([b"10%\r50%\r100%\n"], ["100%"]),
        ([b"10%\r", b"50%\r"], ["50%"]),
        ([b"10%\r\x1b[K"], ["10%"]),
        ([b"10%\b\b\b50%\n"], ["50%"]),
        ([b"a\r\nb\r\n\r\n"], ["a", "b", ""]),
        ([b"\xe2\x96rank 1 ready\n\x88\n"], ["�rank 1 ready", "�"]),
        ([b"bar \xe2\x96", b"\x88 full"], ["bar █ full"]),
        ([b"a\tb\n\0\0c"], ["a       b", "c"]),
    ],
)
def test_lines_look_as_in_a_terminal(pieces, shown):
    assert lines(*pieces) == shown


@pytest.mark.parametrize(
    "sequence",
    [
        b"\x1b[2J",
        b"\x1b]52;c;aGk=\x07",
        b"\x1b]0;title\x1b\\",
        b"\x1b[?1049h",
        b"\x1bc",
        b"\x1bP1$q\x1b\\",
        b"\x07",
        b"\x1b(0",
    ],
)
def test_control_sequences_are_dropped(sequence):
    assert lines(b"[/opt/tool, -v] " + sequence + b"[red]x\n") == ["[/opt/tool, -v] [red]x"]


def test_colours_carry_over_lines_and_redraws_until_they_are_reset():
    text = read(b"\x1b[31mone\ntwo\rthree\x1b[0m\nfour\n")
    colours = [[span.style.color.number for span in text.line(at).spans] for at in range(3)]
    assert colours == [[1], [1], []]


def test_a_huge_line_shows_its_end_and_memory_stays_bounded():
    text = read(*[b"x" * (1 << 20)] * 10, b"boom")
    assert text.end - text.start <= MAX_BYTES
    assert text.line(0).plain == "…" + "x" * (MAX_LINE_LENGTH - 4) + "boom"


def test_search_ignores_case_colours_and_what_was_overwritten():
    text = read(b"an \x1b[31mErr\x1b[0mor\nerror\rfine\nlast\n")
    assert text.find("ERROR", 2, -1) == 0
    assert text.find("error", 1, 1) is None
