"""The design matrix A of a linear model, and the products that fitting needs.

A has a column for each term, and a last one of ones for the intercept. A column with many
categories is never spread into indicators: multiplying by those is a look-up. Every product but
`times` is a sum over rows, so the results of blocks or partitions add up.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clearwood._threads import Threads, blocks
from clearwood.models.design import Array, Design
from clearwood.models.linear.sparse import SparseMatrix, is_sparse

MAX_SPREAD_CATEGORIES = 8


def large_offsets(design: Design, X: Any) -> Array:
    """For each term, its mean if that dwarfs its spread, as in timestamps; else 0.

    Such a column must be centred, or every product loses digits. The others need no copy.
    """
    sample, columns = X[:: 1 + X.shape[0] // 1000], np.arange(X.shape[1])
    if is_sparse(X):  # A column that is mostly 0 has no such mean.
        columns = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])
        sample = sample[:, columns].toarray()
    means, offsets = design.means[columns], np.zeros(X.shape[1])
    deviations = sample / 2 - means / 2  # In halves, which cannot overflow.
    spread = np.median(np.abs(np.nan_to_num(deviations)), axis=0)
    offsets[columns] = np.where(np.abs(means) / 100 > spread, means, 0)
    return offsets[design.origin] * design.is_number


def matrix_of(design: Design, X: Any, *, seen: bool = False) -> "DesignMatrix | SparseMatrix":
    """The design matrix of encoded rows, or of a sparse matrix from `by_rows`."""
    return SparseMatrix.of(design, X) if is_sparse(X) else DesignMatrix.of(design, X, seen=seen)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """dense: (n, len(dense_terms)), the columns that are stored as numbers.

    ones_at: (n_other_columns, n), the term that is 1 in each row; `n_terms` where none is.
    """

    dense: Array
    dense_terms: Array
    ones_at: Array
    n_terms: int

    @classmethod
    def of(cls, design: Design, X: Array, *, seen: bool = False) -> Self:
        """The matrix of encoded rows. `seen` is as in `Design.matrix`."""
        columns, n_terms, origin = design.schema.features, len(design.terms), design.origin
        is_wide = np.array([len(each.categories) > MAX_SPREAD_CATEGORIES for each in columns])
        is_wide[list(design.schema.replaced)] = False
        ones_at = np.empty((is_wide.sum(), len(X)), np.intp)
        for positions, index in zip(ones_at, np.flatnonzero(is_wide), strict=True):
            first, codes, column = np.searchsorted(origin, index), X[:, index], columns[index]
            in_gap = first + len(column.categories) if column.has_missing else n_terms
            positions[:] = np.select([codes >= 0, codes < 0], [first + codes, n_terms], in_gap)
        dense_terms = np.flatnonzero(~is_wide[origin])
        dense = design.matrix(X, [design.terms[term] for term in dense_terms], seen=seen)
        return cls(dense, dense_terms, ones_at, n_terms)

    def __len__(self) -> int:
        return len(self.dense)

    def blocks(self) -> list[slice]:
        """Blocks that stay in the processor's cache, yet are large beside their Gram matrices."""
        return blocks(len(self), max(2**19 // max(self.dense.shape[1], 32), 16 * self.n_terms))

    def take(self, rows: Any) -> Self:
        return replace(self, dense=self.dense[rows], ones_at=self.ones_at[:, rows])

    def shifted(self, shift: Array, threads: Threads) -> Self:
        """A copy with `shift` taken off each term. It must be 0 for the indicators."""
        if not shift.any():
            return self
        dense, shift = np.empty_like(self.dense), shift[self.dense_terms]
        threads.map(
            lambda rows: np.subtract(self.dense[rows], shift, out=dense[rows]),
            self.blocks(),
        )
        return replace(self, dense=dense)

    def times(self, theta: Array) -> Array:
        """A θ, (n, n_scores), for θ of shape (n_terms + 1, n_scores)."""
        # Stored column by column, which makes the sums across classes in a softmax quick.
        raw = (theta[self.dense_terms].T @ self.dense.T).T
        raw += theta[-1]
        for positions in self.ones_at:
            raw += np.where(positions[:, None] < self.n_terms, theta[positions], 0)
        return raw

    def transposed_times(self, values: Array) -> Array:
        """Aᵀ v, (n_terms + 1, n_scores), for v of shape (n, n_scores)."""
        product = np.zeros((values.shape[1], self.n_terms + 1))
        product[:, self.dense_terms] = values.T @ self.dense
        for positions in self.ones_at:
            for totals, column in zip(product, values.T, strict=True):
                np.add.at(totals, positions, column)
        product[:, -1] = values.sum(axis=0)
        return product.T

    def gram(self, weight: Array) -> Array:
        """Aᵀ diag(w) A, for training rows: these have a 1 in every categorical column."""
        gram = np.zeros((self.n_terms + 1, self.n_terms + 1))
        # BLAS does half the work if both factors are the same array.
        rooted = self.dense if (weight == 1).all() else self.dense * np.sqrt(weight)[:, None]
        if len(self.ones_at):
            gram[:, self.dense_terms] = self.transposed_times(self.dense * weight[:, None])
            gram[self.dense_terms] = gram[:, self.dense_terms].T
        gram[np.ix_(self.dense_terms, self.dense_terms)] = rooted.T @ rooted
        for first in self.ones_at:
            for second in self.ones_at:
                np.add.at(gram.reshape(-1), first * len(gram) + second, weight)
        gram[-1] = gram[:, -1] = self.transposed_times(weight[:, None])[:, 0]
        return gram

    def squared(self) -> Self:
        """Each entry squared, which leaves indicators as they are."""
        return replace(self, dense=self.dense**2)
