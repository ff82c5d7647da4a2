"""Neural networks: tensors that differentiate themselves, layers, losses and optimisers.

    network = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10))
    optimizer = nn.Adam(network.parameters(), learning_rate=nn.schedules.cosine(0.01, steps=100))
    optimizer.zero_grad()
    nn.cross_entropy(network(images), labels).backward()
    optimizer.step()

Names are PyTorch's. Channels come last: images are (batch, height, width, channels), sequences
(batch, time, features). Layers take tensors or arrays; labels and indices are plain arrays.
Read tensor.py and graph.py first. Files whose names start with an underscore supply the speed.
"""

from clearwood.nn.convolution import Conv2d, ConvTranspose2d, conv2d, conv_transpose2d
from clearwood.nn.functions import (
    concatenate,
    gelu,
    leaky_relu,
    log_softmax,
    pad,
    relu,
    sigmoid,
    softmax,
    stack,
    tanh,
    where,
)
from clearwood.nn.graph import ShapeError, no_grad
from clearwood.nn.layers import (
    GELU,
    Dropout,
    Dropout2d,
    Embedding,
    Flatten,
    Identity,
    LeakyReLU,
    Linear,
    ReLU,
    Sigmoid,
    Softmax,
    Tanh,
    linear,
)
from clearwood.nn.losses import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
)
from clearwood.nn.module import Buffer, Module, Parameter, Sequential
from clearwood.nn.normalization import BatchNorm1d, BatchNorm2d, LayerNorm
from clearwood.nn.optimizers import SGD, Adam, AdamW, Optimizer, clip_grad_norm_, clip_grad_value_
from clearwood.nn.pooling import AvgPool2d, MaxPool2d, avg_pool2d, max_pool2d
from clearwood.nn.randomness import get_rng_state, manual_seed, set_rng_state
from clearwood.nn.recurrent import GRU, LSTM, RNN
from clearwood.nn.resnet import ResNet
from clearwood.nn.sampling import (
    AdaptiveAvgPool2d,
    Upsample,
    affine_grid,
    bilinear_sample,
    grid_sample,
    interpolate,
    roi_align,
)
from clearwood.nn.tensor import Tensor
from clearwood.optim import schedules

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "SGD",
    "Adam",
    "AdamW",
    "AdaptiveAvgPool2d",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Buffer",
    "Conv2d",
    "ConvTranspose2d",
    "Dropout",
    "Dropout2d",
    "Embedding",
    "Flatten",
    "Identity",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "MaxPool2d",
    "Module",
    "Optimizer",
    "Parameter",
    "ReLU",
    "ResNet",
    "Sequential",
    "ShapeError",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "Tensor",
    "Upsample",
    "affine_grid",
    "avg_pool2d",
    "bilinear_sample",
    "binary_cross_entropy_with_logits",
    "clip_grad_norm_",
    "clip_grad_value_",
    "concatenate",
    "conv2d",
    "conv_transpose2d",
    "cross_entropy",
    "gelu",
    "get_rng_state",
    "grid_sample",
    "interpolate",
    "l1_loss",
    "leaky_relu",
    "linear",
    "log_softmax",
    "manual_seed",
    "max_pool2d",
    "mse_loss",
    "no_grad",
    "pad",
    "relu",
    "roi_align",
    "schedules",
    "set_rng_state",
    "sigmoid",
    "smooth_l1_loss",
    "softmax",
    "stack",
    "tanh",
    "where",
]
