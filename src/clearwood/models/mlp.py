"""Multi-layer perceptrons for tables, on top of `clearwood.nn`.

Columns become a standardised design matrix, and a numeric target is standardised too, so that one
learning rate serves most tables. The loss is the mean over the rows, plus alpha ‖weights‖² / 2
divided by the rows in a batch, as in scikit-learn. dense.py has the network and its epochs.
"""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np

from clearwood import losses, nn
from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number, random_generator
from clearwood._text import counted
from clearwood._threads import blocks
from clearwood.base import Classifier, Regressor, Rows, all_or_nothing
from clearwood.description import Description, Section
from clearwood.errors import (
    ConvergenceWarning,
    DataError,
    DivergenceError,
    ParameterError,
    with_sklearn_twin,
)
from clearwood.forms import Link
from clearwood.models.dense import ACTIVATIONS, BLOCK_ROWS, DenseNetwork, Objective
from clearwood.models.dense_form import Dense
from clearwood.models.design import Array, Design, Standardization
from clearwood.models.iterative import Callback, Recorded, asks_to_stop, check_callback
from clearwood.models.present import PresentClasses, n_raw_scores
from clearwood.optim import descent
from clearwood.splitting import Splitter

_DEFAULT_RATE = 1e-3


@dataclass(repr=False, eq=False)
class MultilayerPerceptron(Recorded):
    """The settings are scikit-learn's, except that `learning_rate` can be the rate itself.

    solver: "adam", "sgd" with momentum, or "lbfgs" on all rows at once, which suits small tables.
    learning_rate: a number. Or, as in scikit-learn, a way to go on from `learning_rate_init`:
        "constant"; "invscaling", divided by epoch^power_t; "adaptive", a fifth at each stall.
    max_iter: the most epochs.
    tol, n_iter_no_change: stop after more than so many epochs without a gain of `tol`.
    early_stopping: hold out `validation_fraction` of the rows. With those, or with `X_val`, their
        loss decides when to stop, and the best epoch's weights are kept.
    callback: called with (epoch, loss) after each epoch. It returns True to stop.

    After `fit`: `loss_history_`, `validation_loss_history_`, `n_iter_`, `converged_`, and each
    layer's `coefs_` and `intercepts_`, which act on the standardised columns of `design_.names`.
    """

    _derives = ("calendar", "indicators", "text_score", "target_statistics")

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: float | str = _DEFAULT_RATE
    learning_rate_init: float | None = None
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    tol: float = 1e-4
    n_iter_no_change: int = 10
    early_stopping: bool = False
    validation_fraction: float = 0.1
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    categorical_features: Any = None
    derive: Any = False
    callback: Callback | None = None
    random_state: Any = None

    @property
    def loss_curve_(self) -> list[float]:
        """scikit-learn's name for `loss_history_`."""
        return self.loss_history_

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the first layer's absolute weights, on standardised terms."""
        self.check_fitted()
        sizes = np.abs(self.coefs_[0]).mean(axis=1)
        return self.design_.shares_by_column(sizes[: len(self.design_.terms)])

    def describe(self) -> Description:
        self.check_fitted()
        rows = []
        for number, weights in enumerate(self.coefs_, 1):
            is_last = number == len(self.coefs_)
            name = "output" if is_last else f"hidden {number} ({self.activation_})"
            sizes = (*weights.shape, weights.size + weights.shape[1])
            rows.append((name, *(f"{size:,}" for size in sizes)))
        words = (
            f"Neural network on {counted(self.n_features_in_, 'column')}, "
            f"trained for {counted(self.n_iter_, 'iteration')}."
        )
        return Description([Section(words, ("Layer", "Inputs", "Outputs", "Weights"), rows)])

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        splitter: Splitter | None = None,
    ) -> Self:
        """Train. With `X_val` and `y_val`, keep the epoch that did best on them."""
        self._check_settings()
        generator = random_generator(self.random_state)
        rows = self._training_rows(X, y, sample_weight, splitter)
        validation = self._validation_rows(X_val, y_val, sample_weight_val)
        n_scores, present = self._n_scores, None
        if isinstance(self, Classifier):
            present = PresentClasses.of(rows, len(self.classes_))
            rows, validation = present.narrow(rows), validation and present.narrow(validation)
            n_scores = n_raw_scores(len(present.codes))
        rows, validation = self._prepare(rows, validation, generator)
        widths = [rows.X.shape[1], *self._hidden_sizes, n_scores]
        network = DenseNetwork.random(widths, self.activation, generator).astype(rows.X.dtype)
        self.loss_history_, self.validation_loss_history_ = [], []
        try:
            self._train(network, rows, validation, generator)
        except DivergenceError as error:
            raise DivergenceError(
                f"Training diverged at a learning rate of {self._rate:g}. {error} "
                f"Try {self._rate_name}={min(self._rate / 10, _DEFAULT_RATE):g}.",
                self.loss_history_,
            ) from None
        self.activation_ = self.activation
        self.coefs_ = [weight.data.astype(np.float64) for weight in network.weights]
        self.intercepts_ = [bias.data.astype(np.float64) for bias in network.biases]
        if present:
            last = present.widen(np.vstack([self.coefs_[-1], self.intercepts_[-1]]))
            self.coefs_[-1], self.intercepts_[-1] = last[:-1], last[-1]
        if not self.converged_ and self.n_iter_ == self.max_iter:
            warnings.warn(
                f"The loss was still changing after max_iter={self.max_iter} epochs. Raise "
                f"max_iter or {self._rate_name}, or try solver='lbfgs' on a small table.",
                with_sklearn_twin(ConvergenceWarning, "ConvergenceWarning"),
                stacklevel=3,
            )
        return self

    def _prepare(
        self, rows: Rows, validation: Rows | None, generator: Any
    ) -> tuple[Rows, Rows | None]:
        """The standardised rows to train on and to validate on."""
        classifies = self.task == "classification"
        if self.early_stopping and not validation:
            if len(rows.y) * (1 - self.validation_fraction) < 1:
                raise DataError(f"early_stopping leaves none of {len(rows.y)} row(s) to train on.")
            strata = rows.y if classifies else None
            split = rows.splitter.hold_out(self.validation_fraction, generator, strata)
            rows, validation = map(rows.take, split)
        self.design_ = Design.learn(self.schema_, rows.X, rows.weight)
        matrix = self._inputs(rows.X)
        numbers = self.design_.is_number if self.design_.terms else None
        self.standardization_ = Standardization.learn(matrix, rows.weight, numbers)
        self._learn_scale(rows)
        # Batches are noisier than float32. Without them, float64's last digits are worth having.
        dtype = np.float32 if self._batch_size(rows) < len(rows.y) else np.float64

        def standardised(part: Rows, matrix: Array) -> Rows:
            inputs = np.ascontiguousarray(self.standardization_.apply(matrix, dtype))
            return Rows(inputs, self._scaled(part.y), part.weight)

        if validation:
            validation = standardised(validation, self._inputs(validation.X))
        return standardised(rows, matrix), validation

    def _inputs(self, X: Array) -> Array:
        """The design matrix. Where all columns were left out as noise, it is one of zeros."""
        return self.design_.matrix(X) if self.design_.terms else np.zeros((len(X), 1))

    def _train(
        self, network: DenseNetwork, rows: Rows, validation: Rows | None, generator: Any
    ) -> None:
        """Run epochs until the loss stalls."""
        size = self._batch_size(rows)
        objective = Objective(network, self._loss, self.alpha / (size * rows.weight.mean()))
        rule = self._rule()
        if self.solver == "lbfgs":
            epochs = objective.quasi_newton(rows)
        else:
            epochs = objective.descend(rows, size, rule, generator if self.shuffle else None)
        start = objective.mean_loss(rows) + objective.penalty()
        watched = self.validation_loss_history_ if validation else self.loss_history_
        best, best_state, stalled = math.inf, None, 0
        self.converged_ = True
        for epoch, loss in enumerate(islice(epochs, self.max_iter), start=1):
            self.loss_history_.append(loss)
            if validation:
                self.validation_loss_history_.append(objective.mean_loss(validation))
                best_state = network.state_dict() if watched[-1] < best else best_state
            stalled = 0 if watched[-1] < best - self.tol else stalled + 1
            best = min(best, watched[-1])
            if asks_to_stop(self.callback, epoch, loss):
                self.converged_ = False
                break
            if stalled > self.n_iter_no_change:
                if self.learning_rate != "adaptive" or rule.rate <= 1e-6:
                    break
                rule.learning_rate, stalled = rule.rate / 5, 0
            if self.learning_rate == "invscaling":
                rule.learning_rate = self._rate / (epoch + 1) ** self.power_t
        else:
            self.converged_ = self.n_iter_ < self.max_iter
        if best_state:
            network.load_state_dict(best_state)
        end = objective.mean_loss(rows)
        if not end <= 10 * start + 1:
            raise DivergenceError(f"The loss went from {start:.3g} to {end:.3g}.")

    def _raw(self, X: Any) -> Array:
        """The last layer's outputs, (n, n_scores)."""
        encoded = self.encode(X)
        layers = list(zip(self.coefs_, self.intercepts_, strict=True))
        network = DenseNetwork(layers, self.activation_)
        raw = np.empty((len(encoded), self._n_scores))
        with nn.no_grad():
            for part in blocks(len(encoded), BLOCK_ROWS):
                inputs = self.standardization_.apply(self._inputs(encoded[part]))
                raw[part] = network(inputs).data
        return raw

    def _dense(self, output: Standardization | None = None) -> Dense:
        """With the standardisation of the inputs, and the undoing of that of the `output`."""
        self.check_fitted()
        layers = list(zip(self.coefs_, self.intercepts_, strict=True))
        if output:
            layers[-1] = layers[-1][0] * output.scale, output.undo(layers[-1][1])
        slopes = layers[0][0] / self.standardization_.scale[:, np.newaxis]
        first = self.design_.form(slopes, layers[0][1] - self.standardization_.center @ slopes)
        return Dense(first, layers[1:], self.activation_)

    def _check_settings(self) -> None:
        for size in self._hidden_sizes:
            check_number("Each of hidden_layer_sizes", size, at_least=1, whole=True)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("solver", self.solver, ("adam", "sgd", "lbfgs"))
        if isinstance(self.learning_rate, str):
            schedules = ("constant", "invscaling", "adaptive")
            check_choice("Unless it is a number, learning_rate", self.learning_rate, schedules)
        elif self.learning_rate_init is not None and self.learning_rate != _DEFAULT_RATE:
            raise ParameterError("learning_rate and learning_rate_init both give a rate. Set one.")
        check_number(self._rate_name, self._rate, above=0)
        if self.batch_size != "auto":
            check_number("Unless it is 'auto', batch_size", self.batch_size, at_least=1, whole=True)
        for name in ("max_iter", "n_iter_no_change"):
            check_number(name, getattr(self, name), at_least=1, whole=True)
        for name in ("alpha", "tol", "power_t"):
            check_number(name, getattr(self, name), at_least=0)
        for name in ("momentum", "beta_1", "beta_2"):
            check_number(name, getattr(self, name), at_least=0, below=1)
        for name in ("shuffle", "early_stopping", "nesterovs_momentum"):
            check_choice(name, getattr(self, name), (True, False))
        check_number("epsilon", self.epsilon, above=0)
        check_number("validation_fraction", self.validation_fraction, above=0, below=1)
        check_callback(self.callback)

    @property
    def _hidden_sizes(self) -> list[Any]:
        sizes = self.hidden_layer_sizes
        return list(sizes) if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]

    @property
    def _rate_name(self) -> str:
        """The setting that holds the first learning rate."""
        scheduled = isinstance(self.learning_rate, str) or self.learning_rate_init is not None
        return "learning_rate_init" if scheduled else "learning_rate"

    @property
    def _rate(self) -> float:
        if self._rate_name == "learning_rate_init" and self.learning_rate_init is None:
            return _DEFAULT_RATE
        return getattr(self, self._rate_name)

    def _batch_size(self, rows: Rows) -> int:
        size = 200 if isinstance(self.batch_size, str) else self.batch_size
        return len(rows.y) if self.solver == "lbfgs" else min(size, len(rows.y))

    def _rule(self) -> descent.Descent:
        if self.solver == "sgd":
            return descent.SGD(self._rate, self.momentum, nesterov=self.nesterovs_momentum)
        return descent.Adam(self._rate, (self.beta_1, self.beta_2), self.epsilon)

    @property
    def _n_scores(self) -> int:
        return self.n_outputs_

    def _learn_scale(self, rows: Rows) -> None:
        """Learn what `_scaled` needs."""

    def _scaled(self, y: Array) -> Array:
        return y

    def _loss(self, raw: nn.Tensor, y: Array) -> nn.Tensor:
        """The loss of each row."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "design": self.design_.state(),
            "standardization": self.standardization_.state(),
            "activation": self.activation_,
            "coefs": self.coefs_,
            "intercepts": self.intercepts_,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.design_ = Design.restore(self.schema_, state["design"])
        n_terms = len(self.design_.terms) or 1
        self.standardization_ = Standardization.restore(state["standardization"], n_terms)
        check_choice("activation", state["activation"], ACTIVATIONS)
        self.activation_ = state["activation"]
        widths = [n_terms, *map(len, state["coefs"][1:]), self._n_scores]
        self.coefs_, self.intercepts_ = [], []
        for shape, *layer in zip(
            pairwise(widths), state["coefs"], state["intercepts"], strict=True
        ):
            self.coefs_.append(checked_array(layer[0], np.float64, *shape))
            self.intercepts_.append(checked_array(layer[1], np.float64, shape[1]))


class MLPClassifier(MultilayerPerceptron, Classifier):
    """A network that minimises cross-entropy: a sigmoid for two classes, a softmax for more."""

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes), in the order of `classes_`."""
        raw = self._raw(X)
        binary = len(self.classes_) == 2
        return losses.sigmoid(np.hstack([-raw, raw])) if binary else losses.softmax(raw)

    def dense_form(self) -> Any:
        """What `form` would give, if every user of forms knew a `Dense`. For ONNX."""
        dense: Any = self._dense()
        return Link(dense, "sigmoid" if len(self.classes_) == 2 else "softmax")

    @property
    def _n_scores(self) -> int:
        return n_raw_scores(len(self.classes_))

    def _loss(self, raw: nn.Tensor, y: Array) -> nn.Tensor:
        if raw.shape[1] == 1 < len(self.classes_):
            return nn.binary_cross_entropy_with_logits(raw.flatten(), y, reduction="none")
        return nn.cross_entropy(raw, y, reduction="none")


class MLPRegressor(MultilayerPerceptron, Regressor):
    """A network that minimises half the squared error of the standardised targets."""

    _several_outputs = True

    def predict(self, X: Any) -> Array:
        raw = self._raw(X)
        prediction = self.target_standardization_.undo(raw)
        return prediction[:, 0] if self.n_outputs_ == 1 else prediction

    def dense_form(self) -> Any:
        """What `form` would give, if every user of forms knew a `Dense`. For ONNX."""
        self.check_fitted()
        return self._dense(self.target_standardization_)

    def _learn_scale(self, rows: Rows) -> None:
        self.target_standardization_ = Standardization.learn(rows.y, rows.weight)

    def _scaled(self, y: Array) -> Array:
        return self.target_standardization_.apply(y)

    def _loss(self, raw: nn.Tensor, y: Array) -> nn.Tensor:
        return nn.mse_loss(raw, y, reduction="none").sum(axis=1) / (2 * self.n_outputs_)

    def state(self) -> dict[str, Any]:
        return super().state() | {"target": self.target_standardization_.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.target_standardization_ = Standardization.restore(state["target"], self.n_outputs_)
