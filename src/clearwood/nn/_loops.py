"""Compiled loops for two operations of `Tensor` at which NumPy is slow."""

from clearwood._jit import kernel
from clearwood.nn._arrays import Array, contiguous, empty
from clearwood.nn._team import in_parallel


def rectify(values: Array, signs: Array, slope: float) -> Array:
    """`values`, times `slope` wherever `signs` is not positive."""
    result = empty(values.shape, values.dtype)
    arrays = contiguous(values).reshape(-1), signs.reshape(-1), result.reshape(-1)

    def work(part: slice) -> None:
        _scale_negatives(*(array[part] for array in arrays), result.dtype.type(slope))

    in_parallel(work, result.size, result.size)
    return result


@kernel
def _scale_negatives(values: Array, signs: Array, result: Array, slope: float) -> None:
    for index in range(len(values)):
        value = values[index]
        scaled = slope * value if slope else slope  # Keeps 0 · -∞ from becoming NaN.
        result[index] = scaled if signs[index] <= 0 else value


@kernel
def add_rows(total: Array, rows: Array, shares: Array) -> None:
    """`np.add.at(total, rows, shares)`."""
    for index in range(len(rows)):
        target, share = total[rows[index]], shares[index]
        for column in range(len(share)):
            target[column] += share[column]
