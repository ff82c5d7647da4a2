"""`python -m benchmarks [SUITE]...` runs the named files of this folder, or all of them."""

import os
import subprocess
import sys

from benchmarks.measure import held_to_avx2, processor

SUITES = (
    "startup",
    "trees",
    "forests",
    "boosting",
    "defaults",
    "scores",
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
    "size",
    "scaling",
    "networks",
    "minutes",
)

switches = held_to_avx2()
print(f"Processor: {processor()}{', held to AVX2' if switches else ''}")
for suite in sys.argv[1:] or SUITES:
    print(f"\n## {suite}\n", flush=True)
    # A process each, so that no suite runs beside the idle threads of another's peers.
    command = [sys.executable, "-m", f"benchmarks.{suite}"]
    subprocess.run(command, check=True, env=os.environ | switches)
