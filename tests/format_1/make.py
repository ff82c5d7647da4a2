"""How the files in this folder were made: `python tests/format_1/make.py`.

They stand for the files that users have, so they are never made again. Only a file that is
missing gets written, as for a new kind of model.
"""

import json
import shutil
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np

import clearwood
from clearwood import zoo

HERE = Path(__file__).parent
ROWS, TEXT, CHECKPOINT = HERE / "rows.csv", HERE / "text.txt", HERE / "checkpoint.cw"

# Each class, with its target among the rows and its settings.
TABLE_MODELS = {
    "ID3Classifier": ("grade", {"max_depth": 2}),
    "C45Classifier": ("grade", {"max_depth": 3, "class_weight": {"低": 2, "mid": 1, "top": 1}}),
    "DecisionTreeClassifier": ("paid", {"max_depth": 4}),
    "DecisionTreeRegressor": ("amount", {"max_depth": 4}),
    "RandomForestClassifier": ("grade", {"n_estimators": 3, "max_depth": 3}),
    "RandomForestRegressor": ("amount", {"n_estimators": 9, "max_depth": 2, "oob_score": True}),
    "GradientBoostingClassifier": ("grade", {"n_estimators": 2, "min_samples_leaf": 5}),
    "GradientBoostingRegressor": ("amount", {"n_estimators": 3, "loss": "poisson"}),
    "LinearRegression": ("amount", {}),
    "LinearRegressionGD": ("amount", {"max_iter": 9}),
    "LogisticRegression": ("grade", {}),
    "KMeans": ("grade", {"n_clusters": 3}),
    "MLPClassifier": ("paid", {"hidden_layer_sizes": (4, 3), "max_iter": 9}),
    "MLPRegressor": ("amount", {"hidden_layer_sizes": (4,), "max_iter": 9, "activation": "tanh"}),
}  # fmt: skip


def images(count, side):
    """Stripes of three kinds, from whole numbers alone, so that they are the same everywhere."""
    number, row, column, channel = np.indices((count, side, side, 3))
    return ((row * (number % 3) + column + channel + number // 3) * 37 % 256).astype(np.uint8)


LABELLED = {"x": images(60, 8), "y": np.arange(60) % 3}
TILES = images(30, 4).repeat(8, axis=1).repeat(8, axis=2)
MASKED = {"x": TILES, "y": TILES[..., 0] // 100}
WORDS = np.array(["table", "Tisch", "桌"])
# Each class, with its settings, its training data and the inputs that it is applied to.
ZOO_MODELS = {
    "CNN": ({"width": 2}, LABELLED, images(3, 8)),
    "SpatialTransformer": ({"width": 1, "size": 16}, LABELLED, images(3, 8)),
    "CharRNN": ({"width": 4, "characters": 1}, TEXT, TEXT),
    "SequenceClassifier": ({"width": 4}, None, WORDS),
    "FCN": ({"width": 1, "steps": 150, "learning_rate": 0.03}, MASKED, TILES[1:2]),
    "FasterRCNN": ({"width": 1, "size": 32, "threshold": 0.0}, None, images(1, 32)),
    "DQN": ({"width": 4, "episodes": 1, "buffer_size": 999}, None, np.eye(4) / 10),
    "DCGAN": ({"width": 1, "latent": 4, "count": 1}, LABELLED, None),
    "DiscoGAN": ({"width": 1}, [LABELLED, LABELLED], images(1, 8)),
}


def answers(model):
    """What a model says, as lists by name."""
    name = type(model).__name__
    if name in TABLE_MODELS:
        rows = clearwood.read_table(ROWS, schema=model.schema_)[::4]
        methods = [
            each for each in ("predict", "predict_proba", "transform") if hasattr(model, each)
        ]
        return {method: getattr(model, method)(rows).tolist() for method in methods}
    output = model.apply(ZOO_MODELS[name][2])
    if name == "FasterRCNN":  # Among the less likely boxes, rounding decides the order.
        return {key: output.values[key][0][:1].tolist() for key in ("boxes", "probability")}
    kept = output.values.keys() & {"classes", "probabilities", "values", "images", "masks"}
    return {key: np.array(output.values[key]).tolist() for key in sorted(kept)} | output.metrics


def interruptible(folder, **options):
    return zoo.CNN(width=2, steps=6).fit(LABELLED, out=folder, **options)


def _save_model(name, path, folder):
    if name in TABLE_MODELS:
        target, settings = TABLE_MODELS[name]
        X, y = clearwood.read_table(ROWS).split(target)
        model = getattr(clearwood, name)(**settings)
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        clearwood.save(model.fit(X, y), path)
    else:
        settings, data, _ = ZOO_MODELS[name]
        model = getattr(zoo, name)(**{"steps": 20} | settings).fit(data, out=folder)
        shutil.copy(Path(folder, "model.cw"), path)
    path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")


def _save_checkpoint(folder):
    def stop(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    at_each_step = mock.patch.multiple(
        "clearwood.zoo.training", CHECKPOINT_SECONDS=0, _WORK_PER_SAVE=0
    )
    with at_each_step, suppress(KeyboardInterrupt):
        interruptible(folder, callback=stop)
    shutil.copy(Path(folder, CHECKPOINT.name), CHECKPOINT)


if __name__ == "__main__":
    warnings.simplefilter("ignore", clearwood.errors.ClearwoodWarning)
    for name in [*TABLE_MODELS, *ZOO_MODELS]:
        if not (path := HERE / f"{name}.cw").exists():
            with tempfile.TemporaryDirectory() as folder:
                _save_model(name, path, folder)
    if not CHECKPOINT.exists():
        with tempfile.TemporaryDirectory() as folder:
            _save_checkpoint(folder)
