"""Every operation, forwards and backwards: against PyTorch, and against finite differences."""

import operator
from importlib.util import find_spec

import numpy as np
import pytest

from clearwood import debug, nn

if find_spec("torch"):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)

CASES = {}
LABELS = np.array([[0, 4, 255], [2, 2, 1]])
CLASS_WEIGHTS = np.array([0.5, 2.0, 1.0, 0.0, 3.0])
MASK = np.arange(12).reshape(3, 4) % 3 == 0


def case(name, shapes, ours, theirs=None):
    CASES[name] = (shapes, ours, theirs or ours)


def channels_first(function, weight_order=(3, 2, 0, 1), **options):
    def call(images, *others):
        others = [each.permute(weight_order) if each.ndim == 4 else each for each in others]
        images = images.permute(0, 3, 1, 2).contiguous()
        return function(images, *(each.contiguous() for each in others), **options).permute(
            0, 2, 3, 1
        )

    return call


def with_options(function, **options):
    return lambda *tensors: function(*tensors, **options)


for sign in (operator.add, operator.sub, operator.mul, operator.truediv):
    case(f"{sign.__name__} broadcast", [(3, 1, 5), (4, 1)], sign)
    case(f"{sign.__name__} large", [(70, 130), (130,)], sign)
    case(f"{sign.__name__} numbers", [()], lambda x, sign=sign: sign(2.5, x) * sign(x, 3))
case("powers", [(3, 4)], lambda x: x**3 + x**0 + 2**x + (x * x) ** 0.7)
case("tensor power", [(3, 4), (4,)], lambda x, n: x.exp() ** n)
for left, right in [
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((139, 301), (301, 45)),
]:
    case(f"{left} @ {right}", [left, right], operator.matmul)
for name in ("exp", "abs", "sin", "cos", "tanh", "sigmoid", "relu"):
    case(name, [(3, 7)], operator.methodcaller(name))
case("log and sqrt", [(3, 7)], lambda x: (x * x + 0.1).log() + (x * x + 0.1).sqrt())
case("clamp", [(3, 7)], lambda x: x.clamp(-0.5, 0.3) + x.clamp(min=0.1))
case(
    "leaky_relu", [(3, 7)], lambda x: x.T.leaky_relu(0.2), lambda x: functional.leaky_relu(x.T, 0.2)
)
case("gelu", [(3, 7)], nn.gelu, lambda x: functional.gelu(x, approximate="tanh"))
for axis in (None, 1, (0, -1)):
    case(f"sum {axis}", [(3, 4, 5)], lambda x, a=axis: x.sum(a) * x.sum(a, True).squeeze())
    case(f"mean {axis}", [(3, 4, 5)], lambda x, a=axis: x.mean(a))
    case(
        f"var {axis}",
        [(3, 4, 5)],
        lambda x, a=axis: x.var(a),
        lambda x, a=axis: x.var(a, correction=0),
    )
    case(
        f"extremes {axis}",
        [(3, 4, 5)],
        lambda x, a=axis: x.max(a) * x.min(a),
        lambda x, a=axis: x.amax(a) * x.amin(a),
    )
case("shapes", [(3, 4, 5)], lambda x: x.permute(2, 0, -2).reshape(5, 2, -1).flatten(1).unsqueeze(0))
case("broadcast_to", [(3, 1)], lambda x: x.broadcast_to((2, 3, 4)))
case("slices", [(3, 4, 5)], lambda x: x[1:, None, ::2, -1] * x[..., 0, 0][0])
case("repeated rows", [(3, 4, 5)], lambda x: x[np.array([[0, 0], [-1, 2]])])
case("repeated cells", [(3, 4, 5)], lambda x: x[[0, 0, 2], :, [1, 1, 3]])
case("mask", [(3, 4, 5)], lambda x: x[MASK])
case(
    "where",
    [(3, 4), (4,)],
    lambda a, b: nn.where(MASK, a, b),
    lambda a, b: a.where(torch.tensor(MASK), b),
)
case(
    "concatenate",
    [(2, 3), (2, 5)],
    lambda a, b: nn.concatenate([a, b, a], -1),
    lambda a, b: torch.cat([a, b, a], -1),
)
case("stack", [(2, 3), (2, 3)], lambda *ab: nn.stack(ab, 1), lambda *ab: torch.stack(ab, 1))
case(
    "pad",
    [(2, 3)],
    lambda x: nn.pad(x, [(0, 2), (1, 3)], 7),
    lambda x: functional.pad(x, (1, 3, 0, 2), value=7),
)
for axis in (0, -1):
    case(
        f"softmax {axis}",
        [(3, 4, 5)],
        with_options(nn.softmax, axis=axis),
        lambda x, a=axis: x.softmax(a),
    )
    case(
        f"log_softmax {axis}",
        [(3, 4, 5)],
        with_options(nn.log_softmax, axis=axis),
        lambda x, a=axis: x.log_softmax(a),
    )
for rows, n_in, n_out in [((5,), 3, 2), ((3, 67), 50, 41)]:
    case(
        f"linear {rows}",
        [(*rows, n_in), (n_in, n_out), (n_out,)],
        nn.linear,
        lambda x, w, b: x @ w + b,
    )

for images, size, n_out, options in [
    ((2, 7, 9, 3), (3, 3), 5, {"padding": 1}),
    ((3, 8, 11, 1), (5, 2), 33, {"stride": (2, 3), "padding": (3, 0)}),
    ((1, 9, 8, 35), (3, 3), 17, {"stride": 2, "padding": 2, "dilation": (1, 2)}),
    ((2, 6, 5, 17), (3, 2), 19, {"padding": (1, 0), "dilation": (1, 2)}),
    ((3, 41, 37, 2), (3, 3), 16, {}),
    ((2, 7, 7, 8), (1, 1), 1, {"stride": 3}),
    ((5, 4, 4, 32), (4, 4), 32, {"stride": 2, "padding": 1}),
]:
    n_in = images[-1]
    case(
        f"conv2d {images}",
        [images, (*size, n_in, n_out), (n_out,)],
        with_options(nn.conv2d, **options),
        lambda *x, o=options: channels_first(functional.conv2d, **o)(*x),
    )
    options = options | {"output_padding": int(options.get("stride") == 2)}
    case(
        f"conv_transpose2d {images}",
        [images, (*size, n_out, n_in), (n_out,)],
        with_options(nn.conv_transpose2d, **options),
        lambda *x, o=options: channels_first(functional.conv_transpose2d, **o)(*x),
    )
for name in ("max_pool2d", "avg_pool2d"):
    for images, options in [
        ((2, 7, 9, 3), {"kernel_size": 2}),
        ((3, 6, 7, 37), {"kernel_size": (3, 2), "stride": (2, 1), "padding": 1}),
    ]:
        case(
            f"{name} {images}",
            [images],
            with_options(getattr(nn, name), **options),
            lambda x, n=name, o=options: channels_first(getattr(functional, n), **o)(x),
        )
for mode in ("nearest", "bilinear", "area"):
    case(
        f"interpolate {mode}",
        [(2, 5, 7, 3)],
        with_options(nn.interpolate, size=(12, 3), mode=mode),
        lambda x, m=mode: channels_first(functional.interpolate, size=(12, 3), mode=m)(x),
    )
for corners in (False, True):
    case(
        f"affine_grid {corners}",
        [(2, 2, 3)],
        lambda t, c=corners: nn.affine_grid(t, (4, 7), c),
        lambda t, c=corners: functional.affine_grid(t, (2, 1, 4, 7), c),
    )
    for mode in ("zeros", "border"):
        options = {"padding_mode": mode, "align_corners": corners}
        case(
            f"grid_sample {mode} {corners}",
            [(2, 5, 7, 19), (2, 4, 6, 2)],
            with_options(nn.grid_sample, **options),
            lambda *x, o=options: channels_first(functional.grid_sample, (0, 1, 2, 3), **o)(*x),
        )

for reduction in ("mean", "sum", "none"):
    for smoothing in (0.0, 0.2):
        options = {"ignore_index": 255, "label_smoothing": smoothing, "reduction": reduction}
        case(
            f"cross_entropy {reduction} {smoothing}",
            [(2, 3, 5)],
            lambda x, o=options: nn.cross_entropy(x, LABELS, CLASS_WEIGHTS, **o),
            lambda x, o=options: functional.cross_entropy(
                x.mT, torch.tensor(LABELS), x.new_tensor(CLASS_WEIGHTS), **o
            ),
        )
for name, options in [
    ("binary_cross_entropy_with_logits", {}),
    ("mse_loss", {}),
    ("l1_loss", {}),
    ("smooth_l1_loss", {"beta": 0.4}),
]:
    case(
        name,
        [(4, 5), (4, 5)],
        lambda x, y, n=name, o=options: getattr(nn, n)(x, y.sigmoid(), **o),
        lambda x, y, n=name, o=options: getattr(functional, n)(x, y.sigmoid(), **o),
    )


def random_arrays(shapes, dtype=np.float64):
    generator = np.random.default_rng(0)
    return [generator.normal(size=shape).astype(dtype) for shape in shapes]


def run(function, arrays):
    """The output, the random weights that make a loss of it, and that loss's gradients."""
    tensors = [nn.Tensor(array, requires_grad=True) for array in arrays]
    output = function(*tensors)
    weights = np.random.default_rng(1).normal(size=output.shape)
    output.backward(weights)
    return output.data, weights, [tensor.grad for tensor in tensors]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradients_agree_with_pytorch(name, dtype, require):
    require(find_spec("torch"), "PyTorch")
    shapes, ours, theirs = CASES[name]
    arrays = random_arrays(shapes, dtype)
    output, weights, gradients = run(ours, arrays)

    twins = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    expected = theirs(*twins)
    expected.backward(torch.tensor(weights))

    for found, wanted in zip(
        [output, *gradients], [expected, *(t.grad for t in twins)], strict=True
    ):
        wanted = wanted.detach().numpy()
        assert (found.shape, found.dtype) == (wanted.shape, dtype)
        rounding = 50 * np.finfo(dtype).eps * max(1, np.abs(wanted).max())
        np.testing.assert_allclose(found, wanted, rtol=0, atol=rounding)


@pytest.mark.parametrize("name", CASES)
def test_gradients_pass_the_gradient_check(name):
    shapes, ours, _ = CASES[name]
    arrays = random_arrays(shapes)
    _, weights, gradients = run(ours, arrays)

    for index, gradient in enumerate(gradients):

        def loss(theta, index=index):
            changed = [*arrays[:index], theta, *arrays[index + 1 :]]
            return (ours(*map(nn.Tensor, changed)).data * weights).sum()

        check = debug.check_gradient(loss, gradient, arrays[index], step=1e-6)
        assert check.passed, str(check)
