"""The hottest loops still work on vectors. A small edit can end that, and change no result.

LLVM's optimised code for a kernel is a list of blocks, each a run of instructions without a jump.
The body of a vectorised loop is one block. So each test looks for a block that does its loop's
typical operations on vectors. What commonly stops LLVM is an early exit, an index that may be
negative, a sum whose order is fixed, or a call.
"""

import re
from collections import Counter

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from clearwood import GradientBoostingClassifier, KMeans, RandomForestClassifier, losses, nn
from clearwood.models import lloyd
from clearwood.nn import _product
from clearwood.optim import descent
from clearwood.tree import binning, grow, sweep

_, PROCESSOR, FEATURES = cpu_target.target_context.codegen().magic_tuple()
pytestmark = [
    pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="a bounds check is a jump"),
    pytest.mark.skipif("+avx2" not in FEATURES, reason="LLVM weighs other processors differently"),
]

# Each loop's kernel, the type of its lanes, and the least number of each operation on such
# vectors. A 0 says that there must be none, which tells a loop from its neighbours.
LOOPS = {
    "moving rows down a tree": (sweep._sweep, "i8", {"icmp": 2, "add": 2}),
    "placing numbers among the bins' edges": (binning._find_bins, "double", {"fsub": 1, "fmul": 1}),
    "subtracting a histogram": (
        grow._grow_on_histograms,
        "double",
        {"fsub": 1, "store": 1, "fdiv": 0},
    ),
    "Newton costs": (grow._grow_on_histograms, "double", {"fdiv": 1, "fcmp": 1}),
    "Gini costs": (
        grow._grow_exact,
        "double",
        {"fdiv": 1, "fmul": 4, "fadd": 4, "fcmp": 0, "call": 0},
    ),
    "the logistic loss": (losses._logistic_pairs, "double", {"fdiv": 1}),
    "ranking four centres": (
        lloyd._pass,
        "float",
        {"fmul": 4, "fadd": 4, "shufflevector": 4, "fdiv": 0, "fcmp": 0},
    ),
    "margins": (lloyd._pass, "float", {"fdiv": 1, "call": 3}),
    "summing clusters": (lloyd._pass, "double", {"fsub": 1, "fmul": 2, "store": 1}),
    "a tile of a matrix product": (_product._multiply, "float", {"load": 1, "fmul": 6, "fadd": 6}),
    "Adam": (descent._adam, "float", {"fdiv": 1, "call": 1, "store": 3}),
}


@pytest.fixture(scope="module", autouse=True)
def compiled():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = X[:, 0] > 0
    RandomForestClassifier(n_estimators=1).fit(X, y)
    GradientBoostingClassifier(n_estimators=20).fit(X, y).predict(X)
    KMeans(2, n_init=1).fit(X)
    layer = nn.Conv2d(1, 1, 1)
    layer(np.ones((1, 1, 1, 1), np.float32)).backward()
    nn.Adam(layer.parameters()).step()


def vector_operations(kernel, lane):
    """For each block of a kernel, how often it does each operation on vectors of such lanes."""
    instruction = re.compile(rf"(?m)^ +(?:%\S+ = )?(?:tail )?(\w+) [^<\n]*<\d+ x {lane}>")
    assert kernel.overloads, "The fixture no longer reaches this kernel."
    for compiled in kernel.overloads.values():
        # Unlike `inspect_llvm`, this also has the code of a kernel that came from the cache.
        code = str(compiled.library._get_module_for_linking())
        yield from (Counter(instruction.findall(block)) for block in code.split("\n\n"))


@pytest.mark.parametrize("loop", LOOPS)
def test_the_loop_is_vectorised(loop):
    kernel, lane, wanted = LOOPS[loop]
    blocks = [block for block in vector_operations(kernel, lane) if block]
    assert any(
        all(block[name] >= least if least else not block[name] for name, least in wanted.items())
        for block in blocks
    ), f"On {PROCESSOR}, no block has {wanted} on vectors of {lane}. There are {blocks}."
