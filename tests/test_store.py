import contextlib
import os
import pickle

import numpy as np
import pytest
from tree_oracle import CATEGORICAL, mixed_table, same_trees

import clearwood
from clearwood import _archive, load, save
from clearwood.errors import ModelFileError, NotFittedError

X, TARGET = mixed_table(120, n_categories=5)
LABELS = np.array(["低", "mid", "it's high"])[np.digitize(TARGET, [0, 1])]
MODELS = [
    clearwood.ID3Classifier(max_depth=3),
    clearwood.C45Classifier(class_weight={"低": 2, "mid": 1, "it's high": 1}),
    clearwood.DecisionTreeClassifier(max_depth=4),
    clearwood.DecisionTreeRegressor(max_depth=4),
    clearwood.RandomForestClassifier(n_estimators=25, max_depth=2, oob_score=True, random_state=0),
    clearwood.RandomForestRegressor(n_estimators=3, max_depth=2),
    clearwood.GradientBoostingClassifier(n_estimators=2),
    clearwood.GradientBoostingRegressor(n_estimators=2, loss="poisson", monotonic_cst={0: 1}),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    y = LABELS if request.param.task == "classification" else abs(TARGET)
    return request.param.set_params(**CATEGORICAL).fit(X, y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cw"


def test_a_model_comes_back_whole(model, path):
    save(model, path)
    loaded, written = load(path), path.read_bytes()
    assert (loaded.get_params(), loaded.schema_) == (model.get_params(), model.schema_)
    assert vars(loaded).keys() == vars(model).keys()
    assert same_trees(loaded, model)
    new = mixed_table(300, seed=1)[0]
    assert (loaded.predict(new) == model.predict(new)).all()
    save(loaded, path)
    assert path.read_bytes() == written


def test_no_change_to_a_trees_arrays_gets_past_loading_and_breaks_a_walk(model, path):
    generator, n_refused = np.random.default_rng(0), 0
    save(model, path)
    written = path.read_bytes()
    for _ in range(150):
        path.write_bytes(written)
        content = _archive.read(path, "model")
        arrays = content["state"]["tree"]
        name = generator.choice(list(arrays))
        if generator.random() < 0.15 or not arrays[name].size:
            arrays[name] = generator.choice([np.ravel, np.float32, lambda each: each[1:]])(
                arrays[name]
            )
        else:
            wild = np.array(generator.choice([0, 1, 2, 5, 255, 2**31, -1]))
            arrays[name].flat[generator.integers(arrays[name].size)] = wild.astype(
                arrays[name].dtype
            )
        _archive.write(path, "model", content)  # With a right checksum, so that the rest is tested.
        try:
            loaded = load(path)
        except ModelFileError:
            n_refused += 1
            continue
        leaves = loaded.apply(X).reshape(len(X), -1) + loaded.tree_.roots
        assert loaded.tree_.is_leaf[leaves].all()
        assert (loaded.tree_.tree_of[leaves] == np.arange(len(loaded.tree_.roots))).all()
    assert n_refused > 30


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[:-1],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: b"a,b\n1,2\n",
        lambda data: pickle.dumps({"a": 1}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(path, spoil):
    save(clearwood.DecisionTreeRegressor().fit(X, TARGET), path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ModelFileError, match=r"model\.cw is (damaged|not a Clearwood model)"):
        load(path)


def test_a_newer_file_asks_for_a_newer_release(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_archive, "FORMAT_VERSION", _archive.FORMAT_VERSION + 1)
        save(clearwood.DecisionTreeRegressor().fit(X, TARGET), path)
    with pytest.raises(ModelFileError, match="newer Clearwood"):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    path.write_bytes(b"old")
    with pytest.raises(NotFittedError):
        save(clearwood.ID3Classifier(), path)
    monkeypatch.setattr(os, "fsync", fail)
    with contextlib.suppress(OSError):
        save(clearwood.DecisionTreeRegressor().fit(X, TARGET), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_a_model_that_could_not_be_loaded_again_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(_archive, "MAX_HEADER_BYTES", 50_000)
    texts = np.array([[f"a long remark, number {row % 1999}"] for row in range(2000)])
    with pytest.raises(ModelFileError, match="identifiers or free text"):
        save(clearwood.DecisionTreeRegressor(max_depth=1).fit(texts, np.arange(2000)), path)
    assert not path.exists()
