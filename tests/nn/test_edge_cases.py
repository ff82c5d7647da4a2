"""Small inputs on which autograd often goes wrong, and what mistakes are told."""

import math

import numpy as np
import pytest

from clearwood import nn
from clearwood.errors import ClearwoodError, DataError, DivergenceError


def leaf(values):
    return nn.Tensor(values, requires_grad=True)


def test_max_pooling_gives_a_tie_one_gradient_and_an_overlap_both():
    tied, row = leaf([[4, 4], [4, 1]]), leaf([1, 9, 2])
    nn.max_pool2d(tied.reshape(1, 2, 2, 1), 2).sum().backward()
    nn.max_pool2d(row.reshape(1, 1, 3, 1), (1, 2), stride=1).sum().backward()
    assert tied.grad.tolist() == [[1, 0], [0, 0]]
    assert row.grad.tolist() == [0, 2, 0]


def test_huge_logits_give_exact_losses_and_finite_gradients():
    pair, logits, logit = leaf([1000, 1001]), leaf([[1000, 0]]), leaf([800])
    shares = nn.softmax(pair)
    entropy, binary = nn.cross_entropy(logits, [1]), nn.binary_cross_entropy_with_logits(logit, [0])
    (shares[0] + entropy + binary).backward()

    np.testing.assert_allclose(shares.data, [0.2689, 0.7311], atol=1e-4)
    assert (entropy.item(), binary.item()) == (1000, 800)
    assert (logits.grad.tolist(), logit.grad.tolist()) == ([[1, -1]], [1])
    assert np.isfinite(pair.grad).all()


def test_the_gradient_of_softmax_keeps_its_cross_terms():
    logits = leaf([0, math.log(3)])
    nn.softmax(logits)[0].backward()
    np.testing.assert_allclose(logits.grad, [0.1875, -0.1875], rtol=1e-6)


def test_a_value_used_more_than_once_gets_every_gradient():
    number, vector, bias = leaf(3), leaf([1, 2, 3]), leaf([0, 0, 0])
    (number * number + number).backward()
    vector[[0, 0, 2]].sum().backward()
    (np.ones((4, 3)) + bias).sum().backward()
    assert (number.grad, vector.grad.tolist(), bias.grad.tolist()) == (7, [2, 0, 1], [4, 4, 4])


def test_batch_norm_refuses_to_train_on_one_row_but_evaluates_it():
    layer, row = nn.BatchNorm1d(3), np.array([[1, 2, 3]])
    with pytest.raises(ValueError, match=r"two or more values.*\(1, 3\)"):
        layer(row)
    layer(np.full((2, 3), np.nan))  # Nor does a bad batch spoil the running statistics.
    np.testing.assert_allclose(layer.eval()(row).data, row, rtol=1e-4)


def test_labels_that_are_all_ignored_give_a_loss_of_zero():
    logits = leaf([[1, 2], [3, 4]])
    loss = nn.cross_entropy(logits, np.array([255, 255], np.uint8), ignore_index=255)
    loss.backward()
    assert loss.item() == 0 and not logits.grad.any()


def test_a_long_chain_needs_no_recursion_to_walk_or_to_drop():
    start = leaf(1.0)
    for walk in (True, False):
        end = start
        for _ in range(20_000):
            end = end + 1
        if walk:
            end.backward()
    del end
    assert start.grad == 1


def test_a_freed_graph_is_refused_and_a_retained_one_adds_up():
    start = leaf(3.0)
    square = start * start
    square.backward(retain_graph=True)
    square.backward()
    with pytest.raises(ClearwoodError, match="detach"):
        (square + start).backward()
    assert start.grad == 12


def test_no_gradient_flows_through_no_grad_detach_or_a_frozen_layer():
    start, layer = leaf([2.0]), nn.Linear(1, 1)
    with nn.no_grad():
        unrecorded = start * 5
    output = layer.requires_grad_(False)(start)
    layer.requires_grad_(True)
    (unrecorded + start.detach() * 7 + output).backward()
    assert start.grad == layer.weight.item() and layer.weight.grad is None


def test_leaves_do_not_share_their_gradients():
    first, second = leaf([1, 2]), leaf([3, 4])
    ((first + second) * 3).sum().backward()
    assert nn.clip_grad_norm_([first, second, first], 2) == 6
    assert first.grad.tolist() == second.grad.tolist() == [1, 1]
    nn.clip_grad_value_(first, 0.5)
    assert (first.grad.tolist(), second.grad.tolist()) == ([0.5, 0.5], [1, 1])


def test_a_step_written_by_hand_moves_the_parameters_that_the_network_holds():
    network = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    (network(np.eye(2)) * np.eye(2)).sum().backward()
    expected = [each.data - 0.5 * each.grad for each in network.parameters()]
    with nn.no_grad():
        for parameter in network.parameters():
            parameter -= 0.5 * parameter.grad
    network[1].running_var *= 0
    np.testing.assert_equal([each.data for each in network.parameters()], expected)
    assert not network.state_dict()["1.running_var"].any()
    with pytest.raises(ClearwoodError, match="no_grad"):
        network[0].weight += 1


def test_adding_to_a_result_leaves_the_old_one_to_the_graph():
    start = leaf(2.0)
    total = square = start * start
    total += square * square
    total.backward()
    assert (square.item(), total.item(), start.grad) == (4, 20, 4 + 32)


def test_comparisons_go_number_by_number():
    tensor = leaf([0, 1, 2])
    found = [tensor == 1, tensor != 1, tensor > 1, np.ones(3) >= tensor]
    assert np.array(found).tolist() == [[0, 1, 0], [1, 0, 1], [0, 0, 1], [1, 1, 0]]


def test_a_batch_of_no_images_gives_gradients_of_zero():
    network = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.MaxPool2d(2), nn.Conv2d(16, 4, 1), nn.ConvTranspose2d(4, 2, 2, 2)
    )
    network(np.zeros((0, 8, 8, 3))).sum().backward()
    assert not any(parameter.grad.any() for parameter in network.parameters())


def test_float32_stays_float32():
    tensor = nn.Tensor([1, 2])
    results = [np.ones(2) * tensor, tensor / np.float64(3), nn.Linear(2, 1)(np.ones(2))]
    assert {result.dtype.name for result in results} == {"float32"}


def test_a_nan_loss_names_the_first_operation_that_produced_one():
    weight = leaf([1.0, -1.0])
    with pytest.raises(
        DivergenceError, match=r"NaN. The first operation to produce that was 'log'"
    ):
        ((weight * 2).log().sqrt().relu() + 1).sum().backward()
    assert weight.grad is None
    with pytest.raises(DivergenceError, match=r"infinite.*'exp', from inputs as large as 100"):
        (weight * 100).exp().sum().backward()
    with pytest.raises(DivergenceError, match="gradient of 'sqrt' is not finite"):
        (weight * 0).sqrt().sum().backward()


def test_a_nan_in_the_data_or_the_weights_is_told_apart():
    network = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    images = np.ones((1, 4, 4, 1))
    images[0, 3, 3] = np.nan
    with pytest.raises(DivergenceError, match=r"An input of 'conv2d' in Conv2d\(in_channels=1"):
        nn.cross_entropy(network(images), [0]).backward()
    network[0].bias.data[1] = np.nan
    with pytest.raises(DivergenceError, match=r"A parameter of 'conv2d'.* of shape \(2,\)"):
        nn.cross_entropy(network(np.ones((1, 4, 4, 1))), [0]).backward()
    memory = nn.LSTM(3, 4)
    memory.layers[0].weight_hh.data[0, 0] = np.nan
    with pytest.raises(DivergenceError, match=r"A parameter of 'recurrence' in .*LSTM"):
        memory(np.ones((1, 2, 3)))[0].sum().backward()


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (
            nn.Conv2d(3, 8, 3),
            (2, 3, 9, 9),
            r"width, 3\), not \(2, 3, 9, 9\).*transpose\(0, 2, 3, 1\)",
        ),
        (nn.ConvTranspose2d(3, 8, 3), (2, 3, 9, 9), r"transpose\(0, 2, 3, 1\)"),
        (nn.BatchNorm2d(3), (2, 3, 9, 9), r"transpose\(0, 2, 3, 1\)"),
        (nn.LSTM(3, 4), (2, 3, 9), r"transpose\(0, 2, 1\)"),
        (nn.Conv2d(1, 8, 3), (2, 9, 9), r"input\[..., None\]"),
        (nn.Conv2d(3, 8, 3), (9, 9, 3), r"input\[None\]"),
        (nn.MaxPool2d(4), (2, 3, 9, 9), r"4 × 4 does not fit .*\(2, 3, 9, 9\).*transpose"),
        (nn.Linear(5, 2), (4, 6), r"\(..., 5\), not \(4, 6\)"),
    ],
)
def test_a_shape_error_names_the_layer_both_shapes_and_the_cure(layer, shape, message):
    network = nn.Sequential(nn.ReLU(), nn.Sequential(layer))
    with pytest.raises(nn.ShapeError, match=rf"^{type(layer).__name__}\(.*at '1.0': .*{message}"):
        network(np.zeros(shape))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: nn.mse_loss(np.zeros((4, 1)), np.zeros(4)),
            r"\(4, 1\) and targets of shape \(4,\)",
        ),
        (lambda: nn.cross_entropy(np.zeros((2, 5, 3, 3)), np.zeros((2, 3, 3), int)), "transpose"),
        (lambda: nn.cross_entropy(np.zeros((1, 3)), [3]), "label 3.*classes 0 to 2"),
        (lambda: nn.cross_entropy(np.zeros((1, 3)), [0.5]), "integers"),
        (lambda: nn.binary_cross_entropy_with_logits([0], [-1]), r"\[0, 1\]"),
        (lambda: leaf([1, 2]) + leaf([1, 2, 3]), r"\(2,\) and \(3,\)"),
        (lambda: leaf([[1, 2]]) @ leaf([[1, 2]]), r"\(1, 2\) and \(1, 2\)"),
        (lambda: leaf([1, 2]).backward(), "mean"),
        (lambda: nn.Tensor([leaf(1)]), "stack"),
        (lambda: nn.Sequential(nn.GRU(2, 3), nn.ReLU())(np.ones((1, 1, 2))), "take one"),
        (lambda: leaf(np.zeros((2, 3, 4))).transpose(1, 2), "all 3 axes"),
        (lambda: leaf([1.5]).astype(int), "use .data"),
        (lambda: nn.where([True] * 3, leaf([1, 2]), 0), r"\(3,\), \(2,\) and \(\)"),
        (lambda: nn.linear([1, 2], [1, 2]), r"\(in_features, out_features\), not \(2,\)"),
        (lambda: nn.RNN(2, 3)(np.zeros((1, 0, 2))), "no step"),
        (lambda: nn.Tensor(["a"]), "real numbers"),
        (lambda: nn.LSTM(2, 3)(np.zeros((1, 4, 2)), np.zeros((1, 1, 3))), r"pair \(h, c\)"),
        (lambda: nn.GRU(2, 3)(np.zeros((1, 4, 2)), lengths=[5]), "from 0 to 4"),
        (lambda: nn.roi_align(np.zeros((1, 4, 4, 2)), [[0, 0, 1, 1]], [1], 2), "image_index"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(DataError, match=message):
        mistake()
