import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clearwood
from clearwood.errors import DataError
from clearwood.model_selection import Splitter


@given(st.integers(2, 80), st.integers(0, 40), st.integers(0, 40), st.integers(0, 999))
def test_no_group_is_on_both_sides_and_no_training_row_is_later(n_rows, n_groups, n_times, seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(n_groups, size=n_rows) if n_groups else None
    times = 1.0 * generator.integers(n_times, size=n_rows) if n_times else None
    splitter, y = Splitter(n_rows, groups, times), generator.integers(3, size=n_rows)
    for make in (
        lambda: splitter.folds(4, seed, y),
        lambda: [splitter.hold_out(0.3, seed, y)],
        lambda: splitter.validation_folds(y, 0.2, 3, seed),
    ):
        try:
            splits = make()
        except DataError:
            assert groups is not None or len(set(times)) == 1
            continue
        tested = [row for _, test in splits for row in test]
        assert len(tested) == len(set(tested))
        for train, test in splits:
            assert len(train) and len(test) and not {*train} & {*test}
            assert groups is None or not {*groups[train]} & {*groups[test]}
            assert times is None or times[train].max() < times[test].min()
            assert times is not None or len(train) + len(test) == n_rows


def test_the_latest_rows_are_held_out():
    times = np.random.default_rng(0).permutation(100) * 1.0
    splitter = Splitter(100, times=times)
    assert sorted(times[splitter.hold_out(0.2)[1]]) == list(range(80, 100))
    assert [len(train) for train, _ in splitter.folds(5)] == [50, 60, 70, 80, 90]


def test_copies_of_one_time_cost_a_split_by_time_no_rows():
    splitter = Splitter(100, np.arange(100) // 2, 1.0 * (np.arange(100) // 2))
    assert [len(side) for side in splitter.hold_out(0.2)] == [80, 20]


def test_what_cannot_be_split_is_named():
    with pytest.raises(DataError, match="two groups"):
        Splitter(9, np.zeros(9, int)).folds(3)
    with pytest.raises(DataError, match="later time"):
        Splitter(9, times=np.zeros(9)).hold_out(0.3)
    with pytest.raises(DataError, match="as many groups"):
        Splitter(9, np.zeros(8, int))
    with pytest.raises(DataError, match="splitter 9"):
        clearwood.DecisionTreeRegressor().fit([[0], [1]], [0, 1], splitter=Splitter(9))


def test_early_stopping_by_group_does_not_reward_learning_people_by_heart():
    generator = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 10)
    X, y = generator.normal(size=(60, 3))[person], generator.normal(size=60)[person]
    model = clearwood.GradientBoostingRegressor(mix=False, random_state=0)
    at_random = model.fit(X, y).n_estimators_
    assert model.fit(X, y, splitter=Splitter(600, person)).n_estimators_ < at_random / 10


@pytest.mark.parametrize("mix", [True, False])
def test_on_most_tables_of_noise_it_stops_at_once_by_group(mix):
    model, rounds = clearwood.GradientBoostingRegressor(mix=mix, random_state=0), []
    person = np.repeat(np.arange(60), 10)
    for seed in range(5):  # Sixty people now and then show a pattern by chance.
        generator = np.random.default_rng(seed)
        X, y = generator.normal(size=(60, 3))[person], generator.normal(size=60)[person]
        rounds.append(model.fit(X, y, splitter=Splitter(600, person)).n_estimators_)
    assert np.median(rounds) < model.fit(X, y).n_estimators_ / 50


def test_a_splitter_of_lists_and_names_is_that_of_their_numbers():
    names, days = ["b", "a", "b", "c", "a", "c"], [3, 1, 3, 2, 1, 2]
    for own, plain in [
        (Splitter(6, names), Splitter(6, np.array([0, 1, 0, 2, 1, 2]))),
        (Splitter(6, times=np.array(days, "M8[D]")), Splitter(6, times=np.array(days, float))),
    ]:
        assert repr(own.folds(3)) == repr(plain.folds(3))
    with pytest.raises(DataError, match="row 1"):
        Splitter(3, times=[1, np.nan, 2])


def test_a_booster_of_too_few_rows_to_validate_takes_a_splitter_by_time():
    x = np.arange(9.0)
    model = clearwood.GradientBoostingRegressor().fit(x[:, None], x, splitter=Splitter(9, times=x))
    assert not model.validation_loss_history_
