"""A user's own criterion, compiled into the same loop that the built-in ones run in."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numba
import numpy as np

from clearwood._jit import checked_inline
from clearwood._jit.pointers import as_pointer, on_stack
from clearwood._types import Floats
from clearwood.errors import ClearwoodError, ClearwoodWarning, ParameterError
from clearwood.tree.criteria import CUSTOM, ROWS, WEIGHT
from clearwood.tree.rules import Rules

Criterion = Callable[[Floats], float]


@contextmanager
def with_criterion(function: Criterion, rules: Rules, y: Any, weight: Floats) -> Iterator[Rules]:
    """Rules that call `function`. It is first tried on all rows, whose targets are `y`."""
    if rules.n_classes:
        total: Any = np.bincount(y, weight, rules.n_classes)
    else:
        total = np.array([weight.sum(), 0.0, weight @ (y - np.average(y, weights=weight)) ** 2])
    function = getattr(function, "py_func", function)  # The user may have compiled it already.
    expected = _call_in_python(function, total)
    loop = _compile(function, rules.n_classes, rules.n_outputs)
    if not math.isclose(_call_compiled(loop, total, rules), expected, rel_tol=1e-9, abs_tol=1e-12):
        # Numba freezes the variables that a function takes from around it, and one has changed.
        _compile.cache_clear()
        loop = _compile(function, rules.n_classes, rules.n_outputs)
    _warn_of_purity(function, total, rules.n_classes > 0)
    failed = np.zeros(rules.width)
    yield replace(rules, function=loop.address, failed_cell=failed.ctypes.data)
    if failed[ROWS]:
        vectors = failed[WEIGHT:][: rules.n_outputs * rules.block].reshape(rules.n_outputs, -1)
        for vector in vectors:
            _call_in_python(function, vector.clip(min=0) if rules.n_classes else vector)
        raise ParameterError(
            f"The criterion {_name(function)} failed on the statistics {vectors.ravel().tolist()} "
            "once compiled, though not in Python. Write it with plain loops and arithmetic."
        )


def _warn_of_purity(function: Criterion, total: Floats, has_classes: bool) -> None:
    """Warn if a perfect split of the rows in `total` would raise the criterion."""
    if has_classes:
        sides = np.diag(total)[total > 0]
    else:  # Half of the rows lie a standard deviation below the mean, and half above.
        weight, squares = total[0] / 2, total[2] / 2
        sides = np.array(
            [[weight, sign * math.sqrt(weight * squares), squares] for sign in (-1, 1)]
        )
    weights = sides.sum(axis=1) if has_classes else sides[:, 0]
    try:
        after = np.average([_call_in_python(function, side) for side in sides], weights=weights)
    except ParameterError:
        return  # That is an error only if growth meets such rows.
    before = _call_in_python(function, total)
    if after > before + 1e-9 * abs(before):
        warnings.warn(
            f"The criterion {_name(function)} gives {after:.4g} for rows that all have one "
            f"target, and only {before:.4g} for mixed ones, so splits seem to do harm. It "
            "returns a purity, but must return an impurity, which is lowest for pure rows. "
            "Change its sign.",
            ClearwoodWarning,
            stacklevel=2,
        )


def _name(function: Criterion) -> str:
    return repr(getattr(function, "__name__", function))


def _call_in_python(function: Criterion, vector: Floats) -> float:
    where = f"on the statistics {vector.tolist()}"
    try:
        with np.errstate(all="ignore"):
            result = function(vector.copy())
    except ClearwoodError:
        raise
    except Exception as error:
        raise ParameterError(
            f"The criterion {_name(function)} raised {error!r} {where}."
        ) from error
    if not (isinstance(result, Real) and math.isfinite(result)):
        shown = "NaN" if isinstance(result, Real) and math.isnan(result) else repr(result)
        raise ParameterError(
            f"The criterion {_name(function)} returned {shown} {where}. It must return one finite "
            "number, also where a class has no weight (beware of 0 * log(0))."
        )
    return float(result)


def _call_compiled(loop: Any, vector: Floats, rules: Rules) -> float:
    """The impurity, from the cost of a cell whose only output with any weight is `vector`."""
    cell, failed, cost = np.zeros((3, rules.width))
    cell[ROWS], cell[WEIGHT : WEIGHT + len(vector)] = 1, vector
    loop.ctypes(cell.ctypes.data, 1, cost.ctypes.data, failed.ctypes.data)
    return cost[0] / vector[: max(1, rules.n_classes)].sum()


@lru_cache(maxsize=16)
def _compile(function: Criterion, n_classes: int, n_outputs: int) -> Any:
    """A C function that finds the costs of many cells."""
    try:
        if not inspect.isfunction(function):
            raise TypeError("it is not a plain function")
        return _compile_loop(checked_inline(function), Rules(CUSTOM, n_classes, n_outputs))
    except Exception as error:
        lines = [
            line for line in str(error).splitlines() if line.strip() and "Failed in" not in line
        ]
        raise ParameterError(
            f"The criterion {_name(function)} cannot be compiled: {''.join(lines[:1])}. "
            "Write it as a function that uses only numbers, loops, math and NumPy."
        ) from error


def _compile_loop(impurity: Any, rules: Rules) -> Any:
    # As constants, these let the compiler unroll the function's own loops.
    width, block, n_outputs = rules.width, rules.block, rules.n_outputs
    n_weights = max(1, rules.n_classes)

    @checked_inline
    def cost_of(vector: Floats, has_rows: bool) -> float:
        weight = 0.0
        for lane in range(n_weights):
            # Subtraction can leave an absent class with a weight of -1e-17.
            vector[lane] = vector[lane] if vector[lane] > 0 else 0.0
            weight += vector[lane]
        try:
            return weight * impurity(vector) if has_rows & (weight > 0) else 0.0
        except Exception:  # An error cannot cross into C, so Python repeats the call later.
            return np.nan

    @numba.cfunc("void(int64, int64, int64, int64)")
    def loop(cells_address: int, n_cells: int, costs_address: int, failed_address: int) -> None:
        cells = numba.carray(as_pointer(cells_address), n_cells * width, np.float64)
        costs = numba.carray(as_pointer(costs_address), n_cells, np.float64)
        failed = numba.carray(as_pointer(failed_address), width, np.float64)
        vector, n_failed = numba.carray(on_stack(block), block), 0
        for cell in range(n_cells):
            cost = 0.0
            for output in range(n_outputs):
                for lane in range(block):
                    vector[lane] = cells[np.uint64(cell * width + WEIGHT + output * block + lane)]
                cost += cost_of(vector, cells[np.uint64(cell * width + ROWS)] != 0)
            costs[cell] = cost
            n_failed += not math.isfinite(cost)
        if not n_failed:
            return
        for cell in range(n_cells):  # Keep the first cell that failed, and let no split win.
            if not (math.isfinite(costs[cell]) or failed[ROWS]):
                for lane in range(width):
                    failed[lane] = cells[cell * width + lane]
            costs[cell] = np.nan

    return loop
