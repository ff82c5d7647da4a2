import pytest

from clearwood import read_table


@pytest.fixture
def read(tmp_path):
    """read(text, **options): the table of a file with this content."""

    def read_text(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read_text


@pytest.fixture
def column(read):
    """column(cells, **options): the table whose column x holds these cells, beside a row number."""

    def read_column(cells, separator=",", **options):
        rows = [f'{number}{separator}"{cell}"' for number, cell in enumerate(cells, start=1)]
        return read("\n".join([f"row{separator}x", *rows]), **options)

    return read_column
