"""Build the wheel, and use it as a user would: no extras, and far from the checkout.

The install is read-only, and two commands compile at once.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
COMPILING = "Compiling"


def install(folder: Path) -> Path:
    """The folder of the new environment's commands."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT], check=True)
    venv.create(folder / "venv")
    commands = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pip += ["--python", str(folder / "venv")]
    subprocess.run([*pip, "install", "--no-compile", *folder.glob("*.whl")], check=True)
    return commands


def files_in(folder: Path) -> set[Path]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def check(folder: Path) -> None:
    commands = install(folder)
    (package,) = folder.glob("venv/**/site-packages/clearwood")
    assert files_in(package) == files_in(CHECKOUT / "src" / "clearwood")
    assert (package / "py.typed").exists()
    assert not {"sklearn", "pandas", "matplotlib"} & set(os.listdir(package.parent))
    # Permissions do not stop an administrator, but a file in the place of a cache's folder does.
    for start in package.rglob("__init__.py"):
        start.with_name("__pycache__").touch()

    ours = ("NUMBA_", "PYTHON")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(folder / "home"))

    def start(line: str) -> subprocess.Popen[str]:
        print(f"clearwood {line}", flush=True)
        command = [shutil.which("clearwood", path=commands), *line.split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)

    def finish(process: subprocess.Popen[str], expected: str, status: int = 0) -> str:
        output = process.communicate()[0]
        assert process.returncode == status and expected in output, output
        return output

    shutil.copy(CHECKOUT / "tests" / "format_1" / "rows.csv", folder)
    demo, fit = start("demo"), start("fit rows.csv --target grade --out m.cw --report m.html")
    assert COMPILING in finish(demo, "Accuracy") + finish(fit, "Accuracy")
    assert COMPILING not in finish(start("demo"), "Accuracy")
    finish(start("predict m.cw rows.csv"), "prediction")
    finish(start("export m.cw --to sql"), "CASE")
    finish(start("export m.cw --to onnx --out m.onnx"), 'pip install ".[onnx]"', status=2)
    finish(start("zoo cnn --out run"), 'pip install ".[zoo]"', status=2)


with tempfile.TemporaryDirectory() as name:
    check(Path(name))
print("The wheel works.")
