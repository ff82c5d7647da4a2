"""Learning from free text: the words that a tree may ask about, and the weights of a text score."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from clearwood import losses
from clearwood._types import Floats, Indices
from clearwood.derived.dual_ascent import LOGISTIC, SOFTMAX, SQUARED, Problem, solve
from clearwood.derived.evidence import standardized, sums_by
from clearwood.derived.folds import cross_folds
from clearwood.derived.sparse import SparseRows, side_by_side
from clearwood.derived.target import Target
from clearwood.derived.text_score import TextScore
from clearwood.derived.vocabulary import MOST_TEXTS_SURVEYED, Vocabulary, common_terms, tf_idf
from clearwood.derived.words import Words
from clearwood.splitting import Split
from clearwood.table.schema import Column

MOST_TERMS = 100_000
MOST_WEIGHTS = 4_000_000  # Terms × scores: 32 MB.

# The prior variance of a term's weight, which is scikit-learn's C. The best of these is chosen.
VARIANCES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
VARIANCE_OF_OTHERS = 0.1
ROWS_TO_JUDGE_BY = 2000
MANY_ROWS = 200_000  # Half of so many teach nearly as much as all, so two folds will do.

MOST_WORDS = 300
MOST_WORD_CELLS = 50_000_000  # Rows × words: 400 MB.


def learn_words(
    source: int, column: Column, texts: pl.Series, target: Target, residuals: Floats
) -> Words:
    """The terms whose rows' targets, or what other columns leave of them, differ beyond chance.

    Among thousands of terms, some always fit the training rows. A tree would split on them, and
    a cross-validation of that tree would agree, since all rows had a part in choosing them.
    """
    step = 1 + len(texts) // MOST_TEXTS_SURVEYED
    sample = texts.gather_every(step)
    terms, _ = common_terms(sample, 2, MOST_TERMS)
    counts = Vocabulary(terms).count(sample)
    figures = standardized(np.hstack([target.values[::step], residuals[::step]]))
    surprise = np.max([_surprise(counts, each) for each in figures.T], axis=0)
    # Bonferroni's correction: of n tests, one gets to a probability of 1 / n by chance.
    n_telling = np.count_nonzero(surprise > np.log(max(len(terms), 1) * figures.shape[1]))
    most = min(n_telling, MOST_WORDS, max(10, MOST_WORD_CELLS // len(texts)))
    top = np.argsort(-surprise, kind="stable")[:most]
    return Words(source, column, tuple(terms[term] for term in top))


def _surprise(counts: SparseRows, figures: Floats) -> Floats:
    """For each term, -log of the chance that as many random rows have so extreme a sum.

    This is Chernoff's bound, max over t of t · sum - n · log E[exp(t · figure)]. Unlike a normal
    approximation, it is not fooled by a rare word that meets a rare class or an outlier.
    """
    n_texts = np.bincount(counts.columns, minlength=counts.width)
    sums = sums_by(counts.columns, figures[counts.row_of_entries, None], counts.width)[:, 0]
    best = np.zeros(counts.width)
    for slope in np.outer([-1, 1], np.geomspace(0.01, 10, 16)).flat:
        tilted = slope * figures
        log_mean = tilted.max() + np.log(np.exp(tilted - tilted.max()).mean())
        np.maximum(best, slope * sums - n_texts * log_mean, out=best)
    # Rows are drawn without replacement, so the sum of a common term varies less.
    return best / np.maximum(1 - n_texts / len(figures), 0.25)


def learn_scores(
    texts: Mapping[int, pl.Series],
    columns: Sequence[Column],
    target: Target,
    others: Sequence[Indices],
) -> list[tuple[TextScore, Floats]]:
    """Each text column's score, and its cross-fitted values for the training rows.

    One linear model is fitted on all texts and on the parts of some `others` among the columns. So
    two texts that say the same are not counted twice, and a strong column does not drown the words.
    """
    most = min(MOST_TERMS, MOST_WEIGHTS // len(target.names))
    found = [common_terms(each, 2, most) for each in texts.values()]
    matrices = [
        tf_idf(Vocabulary(terms).count(each), rarity)
        for each, (terms, rarity) in zip(texts.values(), found, strict=True)
    ]
    model = _JointModel([*matrices, *map(_indicators, others)], target)
    folds = cross_folds(target.splitter, 5 if len(target.values) < MANY_ROWS else 2)
    variances = [0.0] * len(texts) + [VARIANCE_OF_OTHERS] * len(others)
    for text in range(len(texts)):
        variances[text] = model.best_variance(variances, text, folds)
    if len(columns) == len(texts) and not any(variances):
        variances = [VARIANCES[0]] * len(texts)  # There is nothing else to go by.

    cross_fitted = np.zeros((len(texts), *target.values.shape))
    for train, test in folds if any(variances[: len(texts)]) else ():
        weights = model.fit(train, variances)[1]
        for values, matrix, own in zip(cross_fitted, matrices, model.split(weights), strict=False):
            values[test] = matrix.times(own, test)
    final = model.split(model.fit(np.arange(len(target.values)), variances)[1])
    learnt = []
    for text, source in enumerate(texts):
        score = TextScore(source, columns[source], target.names, *found[text], final[text].copy())
        if not variances[text]:
            score = TextScore(source, columns[source], (), (), np.empty(0), np.empty((0, 0)))
        learnt.append((score, cross_fitted[text, :, : len(score.scores)]))
    return learnt


def _indicators(parts: Indices) -> SparseRows:
    ones = np.ones(len(parts))
    return SparseRows(
        np.arange(len(parts) + 1), parts.astype(np.uint32), ones, int(parts.max()) + 1
    )


class _JointModel:
    """A linear model of some blocks of columns, each with its own penalty."""

    def __init__(self, blocks: Sequence[SparseRows], target: Target) -> None:
        self.widths = [block.width for block in blocks]
        loss = LOGISTIC if len(target.names) == 1 else SOFTMAX
        self.problem = Problem(
            side_by_side(blocks),
            target.values,
            target.weight,
            loss if target.is_one_choice else SQUARED,
        )

    def fit(self, rows: Indices, variances: Sequence[float]) -> tuple[Floats, Floats]:
        """The scores to start from, and the weights."""
        _, targets, weight, loss = self.problem
        start = np.average(targets[rows], axis=0, weights=weight[rows])
        if loss != SQUARED:
            shares = np.clip(start, 1e-6, 1 - 1e-6)
            start = np.log(shares / (1 - shares) if loss == LOGISTIC else shares)
        return start, solve(self.problem, rows, start, np.repeat(variances, self.widths))

    def split(self, weights: Floats) -> list[Floats]:
        """Each block's weights."""
        return [weights[low:high] for low, high in pairwise(accumulate(self.widths, initial=0))]

    def best_variance(
        self, variances: Sequence[float], block: int, folds: Sequence[Split]
    ) -> float:
        """One block's variance with the least held-out loss; 0 unless that clearly gains."""
        judging, n_rows = [], 0
        for train, test in folds:
            if n_rows < ROWS_TO_JUDGE_BY:
                judging.append(
                    (_at_most(train, MOST_TEXTS_SURVEYED), _at_most(test, MOST_TEXTS_SURVEYED))
                )
                n_rows += len(test)
        if n_rows < 2:
            return 0.0

        def held_out_losses(variance: float) -> Floats:
            tried = [*variances[:block], variance, *variances[block + 1 :]]
            return np.concatenate([self._losses(train, test, tried) for train, test in judging])

        chosen, without = 0.0, held_out_losses(0.0)
        best_gains = np.zeros_like(without)
        for variance in VARIANCES:
            gains = without - held_out_losses(variance)
            if gains.sum() <= best_gains.sum():
                break
            chosen, best_gains = variance, gains
        return chosen if best_gains.sum() > 1.5 * np.sqrt(n_rows) * best_gains.std() else 0.0

    def _losses(self, train: Indices, test: Indices, variances: Sequence[float]) -> Floats:
        matrix, targets, weight, loss = self.problem
        start, weights = self.fit(train, variances)
        raw, targets = start + matrix.times(weights, test), targets[test]
        if loss == SQUARED:
            unit = np.ptp(self.problem.targets, axis=0)
            each = (((raw - targets) / np.where(unit > 0, unit, 1)) ** 2).sum(axis=1)
        elif loss == LOGISTIC:
            each = losses.LogisticLoss()(targets[:, 0], raw[:, 0])
        else:
            each = losses.SoftmaxLoss(len(start))(targets.argmax(axis=1), raw)
        return weight[test] * each


def _at_most(rows: Indices, most: int) -> Indices:
    return np.ascontiguousarray(rows[:: 1 + len(rows) // most])
