"""The jobs of `--scheduler`, for files that only a cluster can hold.

scheduler    connects to the cluster
pieces       cuts the files into parts that a worker can read
training     `train` on those pieces; `predicting` writes their predictions
"""
