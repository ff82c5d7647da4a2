"""What a new process waits for: the help text, and a first fit with and without compiled code."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import DATA, race, report

CLEARWOOD = str(Path(sys.executable).with_name("clearwood"))
FIRST_FITS = {
    "CART from Python": [
        sys.executable,
        "-c",
        "from clearwood import DecisionTreeClassifier as Tree\n"
        "Tree().fit([[1], [2]], [0, 1]).predict([[3]])",
    ],
    "clearwood fit on Titanic": [
        *(CLEARWOOD, "fit", str(DATA / "tables" / "titanic.csv"), "--target", "Survived")
    ],
}


def seconds(command: list[str], repeats: int, **environment: str) -> float:
    run = partial(subprocess.run, env=os.environ | environment, check=True, capture_output=True)
    return race({"run": lambda: run(command)}, repeats)[0]["run"]


if __name__ == "__main__":
    report("clearwood --help: seconds", seconds([CLEARWOOD, "--help"], 3), at_most=0.5)
    for name, command in FIRST_FITS.items():
        with tempfile.TemporaryDirectory() as cache:
            report(f"{name}, cold: seconds", seconds(command, 1, NUMBA_CACHE_DIR=cache), at_most=10)
            report(f"{name}, warm: seconds", seconds(command, 3, NUMBA_CACHE_DIR=cache), at_most=2)
