"""Folders in which a column stands only in the names: region=North/part-0.parquet."""

import pandas as pd
import pytest

from clearwood.workflow.distributed.pieces import cut, find_files

FRAME = pd.DataFrame(
    {"x": [0.5, 1.5, 2.5], "region": ["North/East", "S = W", None], "year": [2023, 2024, 2024]}
)


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "*/*/*"])
def test_the_columns_of_a_partitioned_folder_are_read(tmp_path, pattern):
    FRAME.to_parquet(tmp_path, partition_cols=["region", "year"])
    pieces = [piece for file in find_files(tmp_path / pattern) for piece in cut(file, {})]
    tables = [piece.table(piece.grid({}, []), {}, None) for piece in pieces]
    rows = sorted(table.select(FRAME.columns).frame.row(0) for table in tables)
    assert rows == [(0.5, "North/East", 2023), (1.5, "S = W", 2024), (2.5, None, 2024)]
