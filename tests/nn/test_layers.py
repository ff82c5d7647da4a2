"""Layers that hold state, against PyTorch's, and against finite differences."""

from importlib.util import find_spec

import numpy as np
import pytest

from clearwood import debug, nn

DTYPES = [np.float32, np.float64]


@pytest.fixture
def torch(require):
    require(find_spec("torch"), "PyTorch")
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture(autouse=True)
def seeded():
    nn.manual_seed(0)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_same(found, wanted):
    wanted = wanted.detach().numpy()
    rounding = 100 * np.finfo(found.dtype).eps * max(1, np.abs(wanted).max())
    np.testing.assert_allclose(found, wanted, rtol=0, atol=rounding)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lengths", [None, [6, 1, 3, 6, 2, 5, 4, 6, 1, 2, 3]])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("RNN", {}),
        ("RNN", {"nonlinearity": "relu"}),
        ("GRU", {"num_layers": 2, "bidirectional": True}),
        ("LSTM", {}),
        ("LSTM", {"num_layers": 2, "bidirectional": True}),
    ],
)
def test_recurrent_layers_agree_with_pytorch(torch, kind, options, lengths, dtype):
    ours = getattr(nn, kind)(5, 19, **options).astype(dtype)
    theirs = getattr(torch.nn, kind)(5, 19, batch_first=True, **options).double()
    for parameter, twin in zip(ours.parameters(), theirs.parameters(), strict=True):
        twin.data = torch.tensor(parameter.data.T, dtype=torch.float64)
    arrays = [3 * normal(11, 6, 5), normal(2, len(ours.layers), 11, 19, seed=1)]
    inputs, start = tensors = [nn.Tensor(array.astype(dtype), True) for array in arrays]
    sequences, begin = twins = [torch.tensor(array, requires_grad=True) for array in arrays]

    output, state = ours(inputs, tuple(start) if kind == "LSTM" else start[0], lengths)
    if lengths:
        sequences = torch.nn.utils.rnn.pack_padded_sequence(sequences, lengths, True, False)
    expected, final = theirs(sequences, tuple(begin) if kind == "LSTM" else begin[0])
    if lengths:
        expected, _ = torch.nn.utils.rnn.pad_packed_sequence(expected, True)
    for result, last in ((output, state), (expected, final)):
        (result.sin().sum() + sum(part.cos().sum() for part in last)).backward()

    assert_same(output.data, expected)
    for part, twin in zip(state, final, strict=True):
        assert_same(part.data, twin)
    for tensor, twin in zip(tensors, twins, strict=True):
        assert_same(tensor.grad, twin.grad)
    for parameter, twin in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_same(parameter.grad.T, twin.grad)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5, 3), (3, 7, 13, 37)])
def test_batch_norm_agrees_with_pytorch_in_training_and_then_in_evaluation(torch, shape, dtype):
    kind = "BatchNorm1d" if len(shape) == 2 else "BatchNorm2d"
    ours = getattr(nn, kind)(shape[-1], momentum=0.3).astype(dtype)
    theirs = getattr(torch.nn, kind)(shape[-1], momentum=0.3).double()
    ours.weight.data[:] = ours.bias.data[:] = normal(shape[-1])
    theirs.weight.data[:] = theirs.bias.data[:] = torch.tensor(normal(shape[-1]))

    for seed, training in enumerate([True, True, False]):
        array = (2 * normal(*shape, seed=seed) + 1).astype(dtype)
        inputs, twin = nn.Tensor(array, True), torch.tensor(array).double().requires_grad_()
        output = ours.train(training)(inputs)
        expected = theirs.train(training)(twin.movedim(-1, 1).contiguous()).movedim(1, -1)
        output.sin().sum().backward()
        expected.sin().sum().backward()

        assert_same(output.data, expected)
        assert_same(inputs.grad, twin.grad)
        for name in ("weight", "bias"):
            assert_same(getattr(ours, name).grad, getattr(theirs, name).grad)
        for name in ("running_mean", "running_var"):
            assert_same(getattr(ours, name).data, getattr(theirs, name))


def test_layer_norm_agrees_with_pytorch(torch):
    array = normal(3, 4, 5)
    assert_same(nn.LayerNorm(5)(array).data, torch.layer_norm(torch.tensor(array), [5]))


LAYERS = {
    "Linear": (lambda: nn.Linear(4, 3), (5, 4)),
    "Conv2d": (lambda: nn.Conv2d(2, 3, 3, padding="same", dilation=2), (2, 5, 6, 2)),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(2, 3, 3, 2, 1, 1, bias=False), (2, 3, 4, 2)),
    "BatchNorm1d": (lambda: nn.BatchNorm1d(3), (5, 4, 3)),
    "BatchNorm2d": (lambda: nn.BatchNorm2d(3).eval(), (2, 5, 4, 3)),
    "LayerNorm": (lambda: nn.LayerNorm(4), (5, 4)),
    "RNN": (lambda: nn.RNN(3, 4), (2, 5, 3)),
    "GRU": (lambda: nn.GRU(3, 4, bidirectional=True), (2, 5, 3)),
    "LSTM": (lambda: nn.LSTM(3, 4, 2, dropout=0.3), (2, 5, 3)),
    "Dropout2d": (lambda: nn.Dropout2d(0.3), (2, 3, 3, 4)),
    "Upsample": (lambda: nn.Upsample(scale_factor=2, mode="bilinear"), (2, 3, 3, 4)),
    "AdaptiveAvgPool2d": (lambda: nn.AdaptiveAvgPool2d(2), (2, 5, 3, 4)),
    "roi_align": (
        lambda: nn.Sequential(lambda x: nn.roi_align(x, [[0, 1, 4, 3.3], [1, 1, 9, 9]], [1, 1], 2)),
        (2, 5, 6, 3),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_pass_the_gradient_check(name):
    build, shape = LAYERS[name]
    layer, inputs = build().astype(np.float64), nn.Tensor(normal(*shape), requires_grad=True)

    def loss():
        nn.manual_seed(1)
        output = layer(inputs)
        return (output[0] if isinstance(output, tuple) else output).sin().sum()

    loss().backward()
    for tensor in [inputs, *layer.parameters()]:
        original = tensor.data

        def loss_at(theta, tensor=tensor):
            tensor.data = theta
            return loss().item()

        check = debug.check_gradient(loss_at, tensor.grad, original, n_checks=8)
        tensor.data = original
        assert check.passed, str(check)


def test_roi_align_reads_a_ramp_at_the_centres_of_its_bins():
    down, across = np.mgrid[:8, :10] + 0.5
    ramps = np.stack([np.zeros((8, 10, 2)), np.stack([across, down], axis=-1)])

    bins = nn.roi_align(ramps, [[4, 2, 16, 10]], [1], (2, 3), spatial_scale=0.5).data[0]

    np.testing.assert_allclose(bins[..., 0], [[3, 5, 7], [3, 5, 7]])
    np.testing.assert_allclose(bins[..., 1], [[2, 2, 2], [4, 4, 4]])


def test_no_boxes_give_a_loss_of_zero_and_gradients_of_zero():
    features, head = nn.Tensor(normal(1, 5, 5, 3), requires_grad=True), nn.Linear(12, 4)
    scores = head(nn.roi_align(features, np.empty((0, 4)), [], 2).flatten(1))
    loss = nn.smooth_l1_loss(scores, np.empty((0, 4))) + nn.cross_entropy(scores, [])

    loss.backward()

    assert loss.item() == 0
    assert not features.grad.any() and not head.weight.grad.any()


def test_a_sequence_read_in_two_parts_gives_what_it_gives_whole():
    layer, sequence = nn.LSTM(3, 7, 2), normal(2, 9, 3)
    first, state = layer(sequence[:, :4])
    second, _ = layer(sequence[:, 4:], state)
    whole, _ = layer(sequence)
    np.testing.assert_allclose(np.hstack([first.data, second.data]), whole.data, atol=1e-6)


def test_dropout_keeps_the_mean_and_rests_in_evaluation():
    layer, ones = nn.Dropout(0.3), np.ones((300, 301), np.float32)
    output = layer(ones).data
    assert (output == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert output.mean() == pytest.approx(1, abs=0.01)
    assert (layer.eval()(ones).data == 1).all()


def test_embedding_adds_the_gradients_of_a_repeated_index_and_refuses_a_strange_one():
    layer = nn.Embedding(3, 2)
    layer(np.array([[0, 0], [2, 0]], np.uint8)).sum().backward()
    assert layer.weight.grad.tolist() == [[3, 3], [0, 0], [1, 1]]
    for index in (-1, 3):
        with pytest.raises(ValueError, match=f"rows 0 to 2, not {index}"):
            layer([index])


def test_batch_norm_keeps_its_digits_under_a_large_offset():
    output = nn.BatchNorm1d(2)(normal(1000, 2) + 1e4).data
    np.testing.assert_allclose(output.std(axis=0), 1, atol=1e-4)
