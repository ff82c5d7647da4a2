"""`python -m benchmarks [SUITE]...` runs the named files of this folder, or all of them."""

import subprocess
import sys

SUITES = (
    "startup",
    "trees",
    "forests",
    "boosting",
    "defaults",
    "additive",
    "default_tree",
    "derived",
    "decisions",
    "drift",
    "reasons",
    "linear",
    "distributed",
    "diagnosis",
    "reading",
    "scaling",
    "networks",
)

for suite in sys.argv[1:] or SUITES:
    print(f"\n## {suite}\n", flush=True)
    # A process each, so that no suite runs beside the idle threads of another's peers.
    subprocess.run([sys.executable, "-m", f"benchmarks.{suite}"], check=True)
