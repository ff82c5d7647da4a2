import numpy as np
import pytest
from scipy import special
from scipy.optimize import minimize_scalar
from sklearn import metrics as peer

from clearwood import debug, losses
from clearwood.errors import DataError

generator = np.random.default_rng(0)
NUMBERS, COUNTS = generator.normal(size=25), generator.poisson(2, 25).astype(float)
RAW, WEIGHT = generator.normal(size=25), generator.uniform(0.1, 2, 25)
FLAGS, CLASSES = np.arange(25) % 3 // 2, np.arange(25) % 4
CASES = [
    (losses.SquaredLoss(), NUMBERS, RAW),
    (losses.AbsoluteLoss(), NUMBERS, RAW),
    (losses.QuantileLoss(0.8), NUMBERS, RAW),
    (losses.HuberLoss(0.7), NUMBERS, RAW),
    (losses.PoissonLoss(), COUNTS, RAW),
    (losses.LogisticLoss(), FLAGS, RAW),
    (losses.SoftmaxLoss(4), CLASSES, generator.normal(size=(25, 4))),
]
every_loss = pytest.mark.parametrize(
    ("loss", "y", "raw"), CASES, ids=[type(case[0]).__name__ for case in CASES]
)


def test_no_loss_is_left_out():
    classes = {
        each
        for each in vars(losses).values()
        if isinstance(each, type) and issubclass(each, losses.Loss)
    }
    assert classes - {losses.Loss} == {type(loss) for loss, _, _ in CASES}


@every_loss
def test_the_gradient_is_the_derivative_of_the_loss(loss, y, raw):
    check = debug.check_gradient(
        lambda at: loss(y, at).sum(), loss.derivatives(y, raw)[0], raw, n_checks=None
    )
    assert check.passed, check


@every_loss
def test_the_hessian_is_the_derivative_of_the_gradient(loss, y, raw):
    # The rows are independent, so one check covers the diagonal of each column of scores.
    raw = raw.reshape(len(y), -1)

    def derivatives(scores, column):
        moved = raw.copy()
        moved[:, column] = scores
        return [each.reshape(raw.shape)[:, column] for each in loss.derivatives(y, moved.squeeze())]

    for column, scores in enumerate(raw.T):
        check = debug.check_gradient(
            lambda at, column=column: derivatives(at, column)[0].sum(),
            derivatives(scores, column)[1],
            scores,
            n_checks=None,
        )
        assert check.passed, check


@pytest.mark.parametrize(
    ("loss", "y"), [case[:2] for case in CASES[:-1] if not isinstance(case[0], losses.HuberLoss)]
)
def test_no_constant_is_better_than_the_best(loss, y):
    def total(constant):
        return WEIGHT @ loss(y, np.full(len(y), constant))

    assert (
        total(loss.best_constant(y, WEIGHT)) <= minimize_scalar(total, bounds=(-5, 5)).fun + 1e-12
    )


def test_hubers_constant_improves_on_the_median_and_the_softmaxs_gives_the_shares():
    huber, median = losses.HuberLoss(0.7), losses.weighted_quantile(NUMBERS, WEIGHT, 0.5)
    assert WEIGHT @ huber(NUMBERS, huber.best_constant(NUMBERS, WEIGHT)) < WEIGHT @ huber(
        NUMBERS, median
    )
    softmax = losses.SoftmaxLoss(4)
    shares = softmax.inverse_link(softmax.best_constant(CLASSES, WEIGHT))
    np.testing.assert_allclose(shares, np.bincount(CLASSES, WEIGHT) / WEIGHT.sum())


def test_the_losses_equal_scikit_learns():
    theirs = [
        lambda y, mean: peer.mean_squared_error(y, mean) / 2,
        peer.mean_absolute_error,
        lambda y, mean: peer.mean_pinball_loss(y, mean, alpha=0.8),
        lambda y, mean: special.huber(0.7, y - mean).mean(),
        lambda y, mean: peer.mean_poisson_deviance(y, mean) / 2,
        peer.log_loss,
        peer.log_loss,
    ]
    for (loss, y, raw), expected in zip(CASES, theirs, strict=True):
        assert loss(y, raw).mean() == pytest.approx(expected(y, loss.inverse_link(raw)))


def test_huge_scores_do_not_overflow():
    for loss, y, raw, expected in [
        (losses.LogisticLoss(), [0, 1, 0], [800.0, -800, -800], [800, 800, 0]),
        (losses.SoftmaxLoss(2), [1], [[1000.0, 0]], [1000]),
    ]:
        assert loss(np.array(y), np.array(raw)).tolist() == expected
        assert np.isfinite(loss.derivatives(np.array(y), np.array(raw))).all()
    assert losses.softmax(np.array([1000.0, 1001])) == pytest.approx([0.2689, 0.7311], abs=1e-4)


def test_whole_weights_give_the_median_of_repeated_values():
    for weight in ([1, 1, 1, 1], [3, 1, 1, 1], [1, 2, 0, 3]):
        values = np.array([4.0, 1, 9, 2])
        assert losses.weighted_quantile(values, np.array(weight), 0.5) == np.median(
            values.repeat(weight)
        )


def test_the_poisson_loss_refuses_negative_targets():
    with pytest.raises(DataError, match="0 or more"):
        losses.PoissonLoss().best_constant(NUMBERS, WEIGHT)
