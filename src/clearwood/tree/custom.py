"""A user's own criterion, compiled into the same loop that the built-in ones run in."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numba
import numpy as np

from clearwood.errors import ClearwoodError, ParameterError
from clearwood.tree.machine import as_pointer
from clearwood.tree.rules import Rules
from clearwood.tree.statistics import ROWS, WEIGHT, Floats

Criterion = Callable[[Floats], float]

# The compiled loop is handed an array with these entries, followed by room for one vector.
_WIDTH, _N_OUTPUTS, _BLOCK, _N_CLASSES, _FAILED, _VECTOR = range(6)


@contextmanager
def with_criterion(function: Criterion, rules: Rules, total: Floats) -> Iterator[Rules]:
    """Rules that call `function`. `total` is a vector to try it on first."""
    function = getattr(function, "py_func", function)  # The user may have compiled it already.
    expected = _call_in_python(function, total)
    impurity, loop = _compile(function)
    if not math.isclose(impurity(total.copy()), expected, rel_tol=1e-9, abs_tol=1e-12):
        # Numba freezes the variables that a function takes from around it, and one has changed.
        _compile.cache_clear()
        impurity, loop = _compile(function)
    shape = np.zeros(_VECTOR + rules.block)
    shape[:_FAILED] = rules.width, rules.n_outputs, rules.block, rules.n_classes
    yield replace(rules, function=loop.address, shape=shape.ctypes.data)
    if shape[_FAILED]:
        _call_in_python(function, shape[_VECTOR:])
        raise ParameterError(
            f"The criterion {_name(function)} failed on the statistics {shape[_VECTOR:].tolist()} "
            "once compiled, though not in Python. Write it with plain loops and arithmetic."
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


@lru_cache(maxsize=16)
def _compile(function: Criterion) -> tuple[Any, Any]:
    """The function in machine code, and a C function that applies it to many cells."""
    try:
        if not inspect.isfunction(function):
            raise TypeError("it is not a plain function")
        impurity = numba.njit(error_model="numpy", boundscheck=True, forceinline=True)(function)
        return impurity, _compile_loop(impurity)
    except Exception as error:
        lines = [
            line for line in str(error).splitlines() if line.strip() and "Failed in" not in line
        ]
        raise ParameterError(
            f"The criterion {_name(function)} cannot be compiled: {''.join(lines[:1])}. "
            "Write it as a function that uses only numbers, loops, math and NumPy."
        ) from error


def _compile_loop(impurity: Any) -> Any:
    @numba.njit(error_model="numpy")
    def apply(cells: Floats, costs: Floats, shape: Floats, vector: Floats) -> bool:
        """Fills in the costs. False if it stopped at a `vector` that has no finite impurity."""
        n_weights = max(1, int(shape[_N_CLASSES]))
        for cell in range(len(costs)):
            cost = 0.0
            for output in range(int(shape[_N_OUTPUTS]) if cells[cell, ROWS] else 0):
                first, weight = WEIGHT + output * len(vector), 0.0
                for lane in range(len(vector)):
                    vector[lane] = cells[cell, np.uint64(first + lane)]
                    if lane < n_weights:
                        # Subtraction can leave an absent class with a weight of -1e-17.
                        vector[lane] = max(vector[lane], 0.0)
                        weight += vector[lane]
                if weight > 0:
                    cost += weight * impurity(vector)
                if not math.isfinite(cost):
                    return False
            costs[cell] = cost
        return True

    @numba.cfunc("void(int64, int64, int64, int64)")
    def loop(cells_address: int, n_cells: int, costs_address: int, shape_address: int) -> None:
        block = int(numba.carray(as_pointer(shape_address), _VECTOR, np.float64)[_BLOCK])
        shape = numba.carray(as_pointer(shape_address), _VECTOR + block, np.float64)
        cells = numba.carray(as_pointer(cells_address), (n_cells, int(shape[_WIDTH])), np.float64)
        costs = numba.carray(as_pointer(costs_address), n_cells, np.float64)
        vector = np.empty(block)
        try:
            done = apply(cells, costs, shape, vector)
        except Exception:  # An error cannot cross into C, so Python repeats the call later.
            done = False
        if not done:
            shape[_FAILED] = 1
            for lane in range(block):
                shape[_VECTOR + lane] = vector[lane]
            for cell in range(n_cells):
                costs[cell] = np.nan

    return loop
