"""Compiled loops for two operations of `Tensor` at which NumPy is slow."""

from clearwood._jit import kernel
from clearwood._jit.lanes import lanes, width, zeros
from clearwood._jit.simd import where
from clearwood._jit.team import Part, shared, split
from clearwood.nn._arrays import Array, contiguous, empty


def rectify(values: Array, signs: Array, slope: float) -> Array:
    """`values`, times `slope` wherever `signs` is not positive."""
    result = empty(values.shape, values.dtype)
    arrays = contiguous(values).reshape(-1), signs.reshape(-1), result.reshape(-1)
    _scale_negatives(split(result.size, result.size), *arrays, result.dtype.type(slope))
    return result


@shared
def _scale_negatives(part: Part, values: Array, signs: Array, result: Array, slope: float) -> None:
    for start in range(part.start, part.stop, width(values)):
        some = lanes(start, part.stop)
        value, sign = values[some], signs[some]
        scaled = slope * value if slope else zeros(values, some)  # Keeps 0 · -∞ from becoming NaN.
        result[some] = where(sign <= 0, scaled, value)


@kernel
def add_rows(total: Array, rows: Array, shares: Array) -> None:
    """`np.add.at(total, rows, shares)`."""
    for index in range(len(rows)):
        target, share = total[rows[index]], shares[index]
        for column in range(len(share)):
            target[column] += share[column]
