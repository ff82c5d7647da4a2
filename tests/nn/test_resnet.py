"""ResNet's features against PyTorch's, and what it says of weights that do not fit."""

from importlib.util import find_spec

import numpy as np
import pytest
import resnet_oracle
from safetensors.numpy import load_file

from clearwood import nn
from clearwood.errors import DataError


def assert_features_agree(weights, size):
    images = np.random.default_rng(0).standard_normal((2, *size, 3), np.float32)
    network = nn.ResNet.from_pytorch(weights)
    with nn.no_grad():
        found = network(images)
    assert [each.shape[3] for each in found] == network.channels
    for ours, theirs in zip(found, resnet_oracle.features(weights, images), strict=True):
        np.testing.assert_allclose(ours.data, theirs, atol=2e-5 * theirs.max())


@pytest.mark.parametrize("bottleneck", [False, True])
def test_a_small_resnet_gives_pytorchs_features_at_an_odd_size(require, bottleneck):
    require(find_spec("torch"), "PyTorch")
    assert_features_agree(resnet_oracle.random_weights((2, 1, 3, 1), bottleneck), (37, 50))


def test_the_real_resnet18_gives_pytorchs_features(require):
    require(find_spec("torch"), "PyTorch")
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError:
        path = None
    require(path, "the weights of timm/resnet18.a1_in1k")
    assert_features_agree(load_file(path), (64, 96))


def test_the_default_is_resnet18_without_its_last_layer():
    # The paper's network has 11,689,512 weights, of which 513,000 name the 1,000 classes.
    assert sum(each.data.size for each in nn.ResNet().parameters()) == 11_689_512 - 513_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"conv1.weight": None}, "names such as 'conv1.weight'"),
        ({"layer2.0.bn1.bias": None}, "lack 'layer2.0.bn1.bias'"),
        ({"layer1.0.se.fc1.weight": np.ones(2)}, "no layer for 'layer1.0.se.fc1.weight'"),
        ({"conv1.weight": np.ones((4, 1, 7, 7))}, r"\(4, 1, 7, 7\), and .* \(4, 3, 7, 7\)"),
        ({"bn1.bias": np.full(4, np.nan)}, "'bn1.bias' holds NaN"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(changes, message):
    weights = resnet_oracle.random_weights() | changes
    with pytest.raises(DataError, match=message):
        nn.ResNet.from_pytorch({name: x for name, x in weights.items() if x is not None})
