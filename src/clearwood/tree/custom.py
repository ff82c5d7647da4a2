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
from clearwood.tree.criteria import CUSTOM
from clearwood.tree.flatten import MachineCode, flatten
from clearwood.tree.machine import as_pointer, on_stack
from clearwood.tree.rules import Rules
from clearwood.tree.statistics import ROWS, WEIGHT, Floats

Criterion = Callable[[Floats], float]


@contextmanager
def with_criterion(function: Criterion, rules: Rules, total: Floats) -> Iterator[Rules]:
    """Rules that call `function`. `total` is a vector to try it on first."""
    function = getattr(function, "py_func", function)  # The user may have compiled it already.
    expected = _call_in_python(function, total)
    impurity, loop = _compile(function, rules.n_classes, rules.n_outputs)
    if not math.isclose(impurity(total.copy()), expected, rel_tol=1e-9, abs_tol=1e-12):
        # Numba freezes the variables that a function takes from around it, and one has changed.
        _compile.cache_clear()
        impurity, loop = _compile(function, rules.n_classes, rules.n_outputs)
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
def _compile(function: Criterion, n_classes: int, n_outputs: int) -> tuple[Any, MachineCode]:
    """The function in machine code, and a C function that applies it to many cells."""
    try:
        if not inspect.isfunction(function):
            raise TypeError("it is not a plain function")
        impurity = numba.njit(error_model="numpy", boundscheck=True, forceinline=True)(function)
        return impurity, flatten(_compile_loop(impurity, Rules(CUSTOM, n_classes, n_outputs)))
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

    @numba.njit(error_model="numpy", no_cpython_wrapper=True)
    def cost_of(cells: Floats, first: int) -> float:
        vector, weight = numba.carray(on_stack(block), block), 0.0
        for lane in range(block):
            vector[lane] = cells[np.uint64(first + lane)]
        for lane in range(n_weights):
            # Subtraction can leave an absent class with a weight of -1e-17.
            vector[lane] = vector[lane] if vector[lane] > 0 else 0.0
            weight += vector[lane]
        try:
            return weight * impurity(vector) if weight > 0 else 0.0
        except Exception:  # An error cannot cross into C, so Python repeats the call later.
            return np.nan

    @numba.cfunc("void(int64, int64, int64, int64)")
    def loop(cells_address: int, n_cells: int, costs_address: int, failed_address: int) -> None:
        cells = numba.carray(as_pointer(cells_address), n_cells * width, np.float64)
        costs = numba.carray(as_pointer(costs_address), n_cells, np.float64)
        failed = numba.carray(as_pointer(failed_address), width, np.float64)
        n_failed = 0
        for cell in range(n_cells):
            cost, is_empty = 0.0, cells[np.uint64(cell * width + ROWS)] == 0
            for output in range(0 if is_empty else n_outputs):
                cost += cost_of(cells, cell * width + WEIGHT + output * block)
            costs[cell] = cost
            n_failed += not math.isfinite(cost)
        for cell in range(n_cells if n_failed else 0):
            if not (math.isfinite(costs[cell]) or failed[ROWS]):
                for lane in range(width):
                    failed[lane] = cells[cell * width + lane]
            costs[cell] = np.nan

    return loop
