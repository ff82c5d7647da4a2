"""A training step (forward, loss, backward, Adam) and ResNet-18's forward pass, against PyTorch's.

Both have equal threads, the same weights and the same batches. PyTorch runs eagerly with its fused
Adam, and its better memory format counts.
"""

import resource
from collections import OrderedDict
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.measure import THREADS, race, report, times
from clearwood import nn

generator = np.random.default_rng(0)
FORMATS = {"PyTorch": torch.contiguous_format, "channels last": torch.channels_last}


def mlp(layers):
    return [
        *(layers.Linear(784, 256), layers.ReLU(), layers.Linear(256, 128), layers.ReLU()),
        layers.Linear(128, 10),
    ]


def cnn(layers):
    return [
        *(layers.Conv2d(1, 32, 3, padding=1), layers.ReLU(), layers.MaxPool2d(2)),
        *(layers.Conv2d(32, 64, 3, padding=1), layers.ReLU(), layers.MaxPool2d(2)),
        *(layers.Flatten(), layers.Linear(3136, 128), layers.ReLU(), layers.Linear(128, 10)),
    ]


def normalised_cnn(layers):
    def block(n_in, n_out, stride):
        convolution = layers.Conv2d(n_in, n_out, 3, stride, padding=1, bias=False)
        return convolution, layers.BatchNorm2d(n_out), layers.ReLU()

    blocks = (*block(3, 32, 1), *block(32, 32, 1), *block(32, 64, 2), *block(64, 128, 2))
    return [*blocks, layers.AvgPool2d(8), layers.Flatten(), layers.Linear(128, 10)]


def upsampler(layers):
    def block(n_in, n_out):
        convolution = layers.ConvTranspose2d(n_in, n_out, 4, 2, 1, bias=False)
        return convolution, layers.BatchNorm2d(n_out), layers.ReLU()

    return [*block(128, 64), *block(64, 32), layers.ConvTranspose2d(32, 3, 4, 2, 1)]


def lstm(layers):
    class Outputs(layers.Module):
        def __init__(self):
            super().__init__()
            self.lstm = layers.LSTM(64, 256, **({} if layers is nn else {"batch_first": True}))

        def forward(self, inputs):
            return self.lstm(inputs)[0]

    return [layers.Embedding(65, 64), Outputs(), layers.Linear(256, 65)]


def noise(*shape):
    return generator.standard_normal(shape, np.float32)


def classes(count, *shape):
    return generator.integers(count, size=shape)


# The layers, a batch, its labels, and the steps in one timing: a tenth of a second or more, in
# which threads that slept through the other side's turn get up to speed.
NETWORKS = {
    "MLP, batch 128": (mlp, noise(128, 784), classes(10, 128), 40),
    "CNN, 64 of 28 x 28": (cnn, noise(64, 28, 28, 1), classes(10, 64), 5),
    "CNN with batch norm, 64 of 32 x 32": (
        normalised_cnn,
        noise(64, 32, 32, 3),
        classes(10, 64),
        2,
    ),
    "Transposed CNN, 64 of 32 x 32": (upsampler, noise(64, 4, 4, 128), classes(3, 64, 32, 32), 5),
    "LSTM 256, 32 of 64 characters": (lstm, classes(65, 32, 64), classes(65, 32, 64), 3),
}


def our_step(network, inputs, labels):
    optimizer = nn.Adam(network.parameters())

    def step():
        optimizer.zero_grad()
        loss = nn.cross_entropy(network(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def their_step(build, ours, inputs, labels, memory_format):
    network = torch.nn.Sequential(*build(torch.nn))
    for parameter, twin in zip(ours.parameters(), network.parameters(), strict=True):
        weights = parameter.data
        if weights.ndim == 4:
            weights = weights.transpose(3, 2, 0, 1)
        elif len(weights) == 3136:  # PyTorch flattens with the channels first.
            weights = weights.reshape(49, 64, -1).T.reshape(twin.shape)
        elif weights.shape != twin.shape:
            weights = weights.T
        twin.data.copy_(torch.tensor(weights))
    inputs, labels = torch.tensor(inputs), torch.tensor(labels)
    if inputs.ndim == 4:
        inputs = inputs.permute(0, 3, 1, 2).contiguous(memory_format=memory_format)
        network.to(memory_format=memory_format)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step():
        optimizer.zero_grad()
        logits = network(inputs)
        if logits.ndim == 3:
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        else:
            loss = torch.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def repeat(step, count):
    return [step() for _ in range(count)][-1]


def compare(name, n_threads):
    build, inputs, labels, count = NETWORKS[name]
    nn.manual_seed(0)
    ours = nn.Sequential(*build(nn))
    formats = FORMATS if inputs.ndim == 4 else {"PyTorch": torch.contiguous_format}
    steps = {"ours": our_step(ours, inputs, labels)}
    steps |= {key: their_step(build, ours, inputs, labels, form) for key, form in formats.items()}
    torch.set_num_threads(n_threads)
    with threadpool_limits(n_threads, "blas"):
        best, losses = race({key: partial(repeat, step, count) for key, step in steps.items()}, 8)
    best = {key: seconds / count for key, seconds in best.items()}
    report(
        f"{name}, {n_threads} thread(s): time / PyTorch's",
        best["ours"] / min(best[key] for key in formats),
        at_most=1.15,
        detail=f"{times(best)}; loss {losses['ours']:.4f}, PyTorch {losses['PyTorch']:.4f}",
    )


class TheirBlock(torch.nn.Module):
    """A block of ResNet-18, with the names and the in-place operations of torchvision's."""

    def __init__(self, n_in, n_out):
        super().__init__()
        layers, stride = torch.nn, n_out // n_in
        self.conv1 = layers.Conv2d(n_in, n_out, 3, stride, 1, bias=False)
        self.conv2 = layers.Conv2d(n_out, n_out, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = layers.BatchNorm2d(n_out), layers.BatchNorm2d(n_out)
        self.downsample = layers.Sequential()
        if stride > 1:
            self.downsample.append(layers.Conv2d(n_in, n_out, 1, stride, bias=False))
            self.downsample.append(layers.BatchNorm2d(n_out))

    def forward(self, images):
        residual = self.bn2(self.conv2(self.bn1(self.conv1(images)).relu_()))
        return residual.add_(self.downsample(images)).relu_()


def their_resnet():
    layers = torch.nn
    torch.manual_seed(0)
    parts = OrderedDict(
        conv1=layers.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=layers.BatchNorm2d(64),
        relu=layers.ReLU(inplace=True),
        pool=layers.MaxPool2d(3, 2, 1),
    )
    for stage, (n_in, n_out) in enumerate(pairwise((64, 64, 128, 256, 512)), start=1):
        parts[f"layer{stage}"] = layers.Sequential(
            TheirBlock(n_in, n_out), TheirBlock(n_out, n_out)
        )
    return layers.Sequential(parts).eval()


def compare_resnet(batch, height, width, n_threads):
    """The features of images, with random weights, which cost what trained ones do."""
    images, weights = noise(batch, height, width, 3), their_resnet().state_dict()
    ours = nn.ResNet.from_pytorch({name: array.numpy() for name, array in weights.items()})
    runners = {"ours": lambda: ours(images)[-1].data}
    for key, form in FORMATS.items():
        inputs = torch.tensor(images).permute(0, 3, 1, 2).contiguous(memory_format=form)
        runners[key] = partial(their_resnet().to(memory_format=form), inputs)
    torch.set_num_threads(n_threads)
    count = 1 + 3 // batch
    with threadpool_limits(n_threads, "blas"), nn.no_grad(), torch.inference_mode():
        best, found = race({key: partial(repeat, run, count) for key, run in runners.items()}, 5)
    np.testing.assert_allclose(found["ours"], found["PyTorch"].permute(0, 2, 3, 1), atol=1e-5)
    report(
        f"ResNet-18, {batch} of {height} x {width}, {n_threads} thread(s): time / PyTorch's",
        best["ours"] / min(best[key] for key in FORMATS),
        at_most=1.3,
        detail=times({key: seconds / count for key, seconds in best.items()}),
    )


def memory():
    """The peak of a long run over that of its start. It runs first, so no other peak hides it."""
    peaks = []
    steps = [
        our_step(nn.Sequential(*build(nn)), inputs[:8], labels[:8])
        for build, inputs, labels, _ in NETWORKS.values()
    ]
    for count in (10, 200):
        repeat(lambda: [step() for step in steps], count)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    report("Peak memory after 1,050 steps / after 50", peaks[1] / peaks[0], at_most=1.02)


if __name__ == "__main__":
    memory()
    for n_threads in (THREADS, 1):
        for name in NETWORKS:
            compare(name, n_threads)
        compare_resnet(32, 128, 128, n_threads)
        compare_resnet(1, 192, 256, n_threads)
