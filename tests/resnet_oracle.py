"""ResNets as PyTorch names and computes them. It shares no code with `clearwood.nn`."""

import numpy as np


def random_weights(depths=(1, 1, 1, 1), bottleneck=False, width=4, seed=0):
    """A `state_dict` as timm saves one."""
    generator, weights = np.random.default_rng(seed), {}

    def add(convolution, norm, n_in, n_out, size):
        scale = (2 / (n_in * size * size)) ** 0.5
        weights[f"{convolution}.weight"] = generator.normal(0, scale, (n_out, n_in, size, size))
        for name, mean in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{name}"] = generator.normal(mean, 0.1, n_out)
        weights[f"{norm}.num_batches_tracked"] = np.array(7)
        return n_out

    n_in = add("conv1", "bn1", 3, width, 7)
    for stage, depth in enumerate(depths):
        inner = width * 2**stage
        plan = [(inner, 1), (inner, 3), (4 * inner, 1)] if bottleneck else [(inner, 3)] * 2
        for block in range(depth):
            path, count = f"layer{stage + 1}.{block}", n_in
            for number, (n_out, size) in enumerate(plan, start=1):
                count = add(f"{path}.conv{number}", f"{path}.bn{number}", count, n_out, size)
            if count != n_in:
                add(f"{path}.downsample.0", f"{path}.downsample.1", n_in, count, 1)
            n_in = count
    weights |= {"fc.weight": np.zeros((10, n_in)), "fc.bias": np.zeros(10)}
    return {name: array.astype(np.float32) for name, array in weights.items()}


def features(weights, images):
    """What the stem and each stage give for images (n, height, width, 3), with channels last."""
    import torch
    from torch.nn import functional

    state = {name: torch.tensor(array) for name, array in weights.items()}

    def normed(x, convolution, norm, stride=1):
        filters = state[f"{convolution}.weight"]
        x = functional.conv2d(x, filters, stride=stride, padding=filters.shape[2] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(state[f"{norm}.{name}"] for name in names))

    found = [normed(torch.tensor(images).permute(0, 3, 1, 2), "conv1", "bn1", 2).relu()]
    x = functional.max_pool2d(found[0], 3, 2, 1)
    for stage in (1, 2, 3, 4):
        block = 0
        while f"{(path := f'layer{stage}.{block}')}.conv1.weight" in state:
            stride = 2 if stage > 1 and block == 0 else 1
            is_deep = f"{path}.conv3.weight" in state
            y = normed(x, f"{path}.conv1", f"{path}.bn1", 1 if is_deep else stride).relu()
            y = normed(y, f"{path}.conv2", f"{path}.bn2", stride if is_deep else 1)
            if is_deep:
                y = normed(y.relu(), f"{path}.conv3", f"{path}.bn3")
            if f"{path}.downsample.0.weight" in state:
                x = normed(x, f"{path}.downsample.0", f"{path}.downsample.1", stride)
            x, block = (x + y).relu(), block + 1
        found.append(x)
    return [each.permute(0, 2, 3, 1).numpy() for each in found]
