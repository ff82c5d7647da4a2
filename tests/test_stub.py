import ast
from pathlib import Path

import clearwood


def test_type_checkers_see_each_public_name_where_it_lives():
    stub = ast.parse(Path(clearwood.__file__).with_suffix(".pyi").read_text("utf-8"))
    seen = {}
    exec(compile(stub, "stub", "exec"), {}, seen)
    imported = {name: value for name, value in seen.items() if not name.startswith("__")}
    assert imported == {name: getattr(clearwood, name) for name in clearwood.__all__}
