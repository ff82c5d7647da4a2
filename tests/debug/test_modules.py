import numpy as np
import pytest

from clearwood import debug, nn
from clearwood.errors import DataError

IMAGES = np.random.default_rng(0).normal(size=(4, 6, 6, 2)).astype(np.float32)


def square(factor):
    def forward(x):
        return nn.Tensor(x.data**2, parents=(x,), backward=lambda up: (factor * x.data * up,))

    return forward


def network(factor):
    nn.manual_seed(0)
    first = nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Dropout(0.3), nn.Flatten()
    return nn.Sequential(*first, nn.Linear(48, 5), square(factor), nn.Linear(5, 2), nn.Softmax())


def test_a_right_network_passes_and_is_left_as_it_was():
    module = network(2)
    state, randomness, data = module.state_dict(), nn.get_rng_state(), module[0].weight.data
    check = debug.check_module(module, nn.Tensor(IMAGES))
    assert check.passed, check
    assert list(check.checks) == ["input 0", *dict(module.named_parameters())]
    np.testing.assert_equal(module.state_dict(), state)
    assert {array.dtype.name for array in module.state_dict().values()} == {"float32"}
    assert module[0].weight.data is data
    assert (module[0].weight.grad, nn.get_rng_state()) == (None, randomness)


def test_a_wrong_derivative_is_found_and_placed():
    labels = np.array([0, 1, 1, 0])
    check = debug.check_module(network(1), IMAGES, loss=lambda x: nn.cross_entropy(x, labels))
    assert not check
    assert check.failed[-1] == "5.bias"
    assert check.checks["5.bias"].fault == "constant_factor"
    assert "follows '5.bias'" in str(check)


def test_several_outputs_count_and_nothing_to_check_is_an_error():
    assert debug.check_module(nn.LSTM(2, 3), IMAGES[:, 0])
    with pytest.raises(DataError, match=r"nn\.Tensor"):
        debug.check_module(nn.ReLU(), IMAGES)
