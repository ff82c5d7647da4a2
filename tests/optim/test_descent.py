import math
from importlib.util import find_spec

import numpy as np
import pytest

from clearwood import _archive
from clearwood.errors import ParameterError
from clearwood.optim import descent, schedules

RULES = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {"betas": (0.5, 0.99), "eps": 1e-3, "weight_decay": 0.1}),
    ("AdamW", {"weight_decay": 0.1}),
]


@pytest.mark.parametrize(("name", "settings"), RULES)
def test_steps_agree_with_pytorch_even_where_a_gradient_is_missing(name, settings, require):
    require(find_spec("torch"), "PyTorch")
    import torch

    generator = np.random.default_rng(0)
    parameters = [generator.normal(size=(5, 7)).T, generator.normal(size=())]
    twins = [torch.tensor(parameter) for parameter in parameters]
    ours = getattr(descent, name)(0.05, **settings)
    theirs = getattr(torch.optim, name)(twins, 0.05, **settings)

    for step in range(20):
        gradients = [generator.normal(size=(7, 5)), generator.normal(size=()) if step % 3 else None]
        for twin, gradient in zip(twins, gradients, strict=True):
            twin.grad = None if gradient is None else torch.tensor(gradient)
        ours.step(parameters, gradients)
        theirs.step()

    for parameter, twin in zip(parameters, twins, strict=True):
        np.testing.assert_allclose(parameter, twin.numpy(), rtol=1e-10)


@pytest.mark.parametrize(("name", "settings"), RULES)
def test_a_run_resumed_from_a_file_ends_where_an_unbroken_one_does(name, settings, tmp_path):
    def run(resume_at):
        theta, schedule = np.arange(4, dtype=np.float32), schedules.cosine(0.1, 10, warmup=2)
        rule = getattr(descent, name)(schedule, **settings)
        for step in range(10):
            if step == resume_at:
                _archive.write(tmp_path / "state", "state", rule.state_dict())
                rule = getattr(descent, name)(schedule, **settings)
                rule.load_state_dict(_archive.read(tmp_path / "state", "state"))
            rule.step([theta], [np.sin(theta)])
        return theta.tolist()

    assert run(5) == run(0) == run(None)


def test_other_parameters_and_other_shapes_are_refused():
    rule = descent.Adam()
    rule.step([np.zeros(3)], [np.ones(3)])
    with pytest.raises(ParameterError, match="other parameters"):
        rule.step([np.zeros(4)], [np.ones(4)])
    with pytest.raises(ParameterError, match=r"\(3,\) got a gradient of \(2,\)"):
        rule.step([np.zeros(3)], [np.ones(2)])
    with pytest.raises(ParameterError, match="not the state of SGD"):
        descent.SGD().load_state_dict(rule.state_dict())


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.cosine(2, 6, warmup=2), [1, 2, 2, 1 + 0.5**0.5, 1, 1 - 0.5**0.5, 0, 0]),
        (schedules.linear(2, 4, final=1), [2, 1.75, 1.5, 1.25, 1, 1]),
        (schedules.stepwise(1, every=2, factor=0.1), [1, 1, 0.1, 0.1, 0.01]),
        (schedules.exponential(1, 0.5), [1, 0.5, 0.25]),
        (schedules.inverse_time(1), [1, 1 / math.sqrt(2), 1 / math.sqrt(3), 0.5]),
    ],
)
def test_schedules_give_the_rates_worked_by_hand(schedule, rates):
    assert [schedule(step) for step in range(len(rates))] == pytest.approx(rates)
