"""The folder that a run writes into."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from clearwood._files import FilePath, write_atomically
from clearwood.errors import ParameterError

CHECKPOINT_FILE = "checkpoint.cw"


class Folder:
    """Keeps a list of what was written, and never writes over one of the `inputs`."""

    def __init__(self, path: FilePath, inputs: Iterable[Any]) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_file():
            raise ParameterError(f"The results need a folder, and {path} is a file.")
        self.files: list[str] = []
        self._inputs = {Path(each).expanduser().resolve() for each in inputs if type(each) is str}

    def check_apart_from_inputs(self) -> None:
        """The next run, or this one when it resumes, would learn from the pictures and samples."""
        if self.path.resolve() in self._inputs:
            raise ParameterError(f"{self.path} holds the data. Give the results another folder.")

    def write(self, name: str, content: bytes | str) -> None:
        content = content.encode(errors="replace") if isinstance(content, str) else content
        write_atomically(self.place(name), content)

    def place(self, name: str) -> Path:
        """The path of a file that is about to be written."""
        path = self.path / name
        while path.exists() and self._inputs & {path.resolve(), path.parent.resolve()}:
            path = path.with_stem(f"{path.stem}-new")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.files.append(str(path))
        return path
