"""The folder that a run writes into."""

from pathlib import Path

from clearwood._files import FilePath, write_atomically


class Folder:
    """Keeps a list of what was written."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser()
        self.files: list[str] = []

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(
            self.place(name), content.encode() if isinstance(content, str) else content
        )

    def place(self, name: str) -> Path:
        """The path of a file that is about to be written."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.files.append(str(path))
        return path
