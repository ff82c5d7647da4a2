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
