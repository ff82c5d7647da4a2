"""What a command writes is whole and harmless, or else the command fails."""

import errno
import io
import os
import sys
from pathlib import Path

import pytest

from clearwood import DecisionTreeClassifier, read_table, save
from clearwood.cli import main

ROWS = "kind,y\n" + "a\x1b[2J,no\nb\u202e,yes\n" * 10
PREDICT = ["predict", "m.cw", "rows.csv"]


class Device(io.RawIOBase):
    """As with PYTHONUNBUFFERED: it takes a few bytes at a time, until it is full."""

    def __init__(self, room=10**9, is_terminal=False):
        self.taken, self.room, self.is_terminal = b"", room, is_terminal

    def writable(self):
        return True

    def isatty(self):
        return self.is_terminal

    def write(self, data):
        if len(self.taken) >= self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self.taken += bytes(data[:7])
        return len(data[:7])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """run(arguments, device): the exit status, and what standard output took."""
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(ROWS, encoding="utf-8")
    save(DecisionTreeClassifier().fit(*read_table("rows.csv").split("y")), "m.cw")

    def run_command(arguments, device=None, piped=b""):
        device = device or Device()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "argv", ["clearwood", *arguments])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
            patch.setattr(sys, "stdout", io.TextIOWrapper(device, "utf-8", write_through=True))
            main()
        return stop.value.code, device.taken.decode(errors="replace")

    return run_command


commands = pytest.mark.parametrize(
    "arguments",
    [
        PREDICT,
        [*PREDICT, "--out", "-"],
        ["show", "m.cw"],
        ["explain", "m.cw", "rows.csv", "--row", "1"],
        ["export", "m.cw", "--to", "sql"],
        ["export", "m.cw", "--to", "dot"],
        ["fit", "rows.csv", "--target", "y"],
    ],
    ids=" ".join,
)


@commands
def test_output_that_does_not_fit_is_an_error(run, capsys, arguments):
    assert run(arguments, Device(room=20))[0] == 2
    assert "standard output: No space left" in capsys.readouterr().err


@commands
def test_a_users_text_cannot_steer_the_terminal(run, capsys, arguments):
    status, shown = run(arguments, Device(is_terminal=True))
    assert status == 0
    assert shown.endswith("\n")
    assert not {"\x1b", "\u202e"} & set(shown + capsys.readouterr().err)


def test_rows_that_are_piped_in_and_out_arrive_whole_and_unchanged(run):
    status, written = run(["predict", "m.cw", "-"], piped=ROWS.encode())
    assert status == 0
    assert [line.split(",")[:2] for line in written.split()] == [r.split(",") for r in ROWS.split()]


def test_standard_input_is_read_once_even_if_a_dropped_column_cannot_be_read(run):
    rows = b"x,day,y\n" + b"1.5,03/04/2024,a\n2.5,04/03/2024,b\n" * 10
    assert run(["fit", "-", "--target", "y", "--drop", "day"], piped=rows)[0] == 0


def test_a_file_that_goes_to_standard_output_has_it_to_itself(run, capsys):
    status, written = run(["fit", "rows.csv", "--target", "y", "--report", "-"])
    assert (status, written.strip()[-7:]) == (0, "</html>")
    assert "kind" in capsys.readouterr().err


@pytest.mark.parametrize("more", [["--test", "-"], ["--scheduler", "local"]])
def test_standard_input_cannot_be_read_twice(run, capsys, more):
    assert run(["fit", "-", "--target", "y", *more])[0] == 2
    assert "standard input" in capsys.readouterr().err
