"""k-means finds the centres of blobs, and the silhouette says how many there are."""

import numpy as np
from sklearn import cluster

from clearwood import KMeans, datasets, debug, metrics

X, _, centers = datasets.make_blobs(n_samples=800, centers=4, seed=0)
silhouettes = {
    k: metrics.silhouette(X, KMeans(k, random_state=0).fit_predict(X)) for k in range(2, 8)
}
print({k: round(figure, 2) for k, figure in silhouettes.items()})
assert max(silhouettes, key=silhouettes.get) == 4

model = KMeans(4, random_state=0).fit(X)
assert model.transform(centers).min(axis=1).max() < 0.2
assert (np.diff(model.inertia_history_) <= 0).all()

result = debug.compare(model, cluster.KMeans(4, n_init=10, random_state=0), X)
print(result)
assert result.adjusted_rand_index == 1
