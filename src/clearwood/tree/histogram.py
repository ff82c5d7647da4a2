"""Sums of gradients and hessians by bin."""

from clearwood.tree.columns import Columns as BinnedColumns
from clearwood.tree.statistics import aligned_zeros, gradient_statistics
from clearwood.tree.summaries import COLUMN_SIZE, build_histogram

__all__ = [
    "COLUMN_SIZE",
    "BinnedColumns",
    "aligned_zeros",
    "build_histogram",
    "gradient_statistics",
]
