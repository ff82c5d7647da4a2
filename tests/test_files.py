import signal
import subprocess
import sys

import pytest

from clearwood._files import write_atomically


def test_a_failure_amid_the_pieces_keeps_the_old_file_and_names_its_own_cause(tmp_path):
    def pieces():
        yield b"new"
        yield (tmp_path / "absent.csv").read_bytes()

    write_atomically(tmp_path / "out.csv", iter([b"o", b"ld"]))
    with pytest.raises(FileNotFoundError, match="absent"):
        write_atomically(tmp_path / "out.csv", pieces())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no /dev/fd.")
def test_a_file_that_is_open_for_appending_is_appended_to(tmp_path):
    (tmp_path / "log").write_bytes(b"earlier ")
    with (tmp_path / "log").open("ab") as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")  # As /dev/stdout is.
        write_atomically(tmp_path / "stdout", b"later")
    assert (tmp_path / "log").read_bytes() == b"earlier later"


@pytest.mark.skipif(sys.platform == "win32", reason="It ends a process without asking.")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_process_that_is_told_to_end_leaves_the_old_file_and_no_draft(tmp_path, name):
    (tmp_path / "out").write_bytes(b"old")
    program = f"""
import signal, sys
from clearwood._files import write_atomically
signal.signal(signal.{name}, signal.SIG_DFL)
write_atomically(sys.argv[1], map(signal.raise_signal, [signal.{name}]))
"""
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "out"])
    assert ended.returncode == -getattr(signal, name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
