"""Two rules that ruff lacks: import no private name, and ask no model for its class."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "clearwood"
EXCUSE = "# Asks for the class, since"  # On the line before, it allows one such test.


def faults(path: Path) -> Iterator[tuple[int, str]]:
    text = path.read_text("utf-8")
    nodes, from_models = list(ast.walk(ast.parse(text))), set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("clearwood."):
            for name in node.names:
                is_own_package = node.module.split(".")[1] == path.relative_to(SOURCE).parts[0]
                if name.name.startswith("_") and not is_own_package:
                    yield node.lineno, f"imports the private name {name.name}"
                if node.module.startswith("clearwood.models") and not is_own_package:
                    from_models.add(name.asname or name.name)
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance":
            named = {each.id for each in ast.walk(node.args[1]) if isinstance(each, ast.Name)}
            if named & from_models and EXCUSE not in text.splitlines()[node.lineno - 2]:
                yield node.lineno, "asks a model for its class: use the interface in base.py"


if __name__ == "__main__":
    found = [
        f"{path.relative_to(SOURCE.parents[1])}:{line}: {fault}"
        for path in sorted(SOURCE.rglob("*.py"))
        for line, fault in faults(path)
    ]
    sys.exit("\n".join(found) or None)
