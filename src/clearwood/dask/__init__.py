"""Fitting on more rows than one machine holds. Every statistic of the engine can be summed.

partitions   Dask frames and arrays, as lists of X, y and weight
summary      what a first pass learns about them: the schema, the classes, the counts
dataset      the later passes: a sample, the means, and the shards
shards       rows that stay on the workers, and the one way of asking them for sums
leases       idle tasks, by which the cluster knows that a fit is under way
binned       a worker's side of growing trees: parting rows, and histograms
growth       the client's side: searching summed histograms, several nodes for each round trip
boosting, forests, linear, kmeans     each family's loop
fitting, predicting                   what is public
"""

from clearwood.errors import import_extra

import_extra("distributed", "dask")

from clearwood.dask.fitting import fit  # noqa: E402
from clearwood.dask.predicting import predict, predict_proba  # noqa: E402

__all__ = ["fit", "predict", "predict_proba"]
