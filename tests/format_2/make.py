"""How the files in this folder were made: `cd tests && python -m format_2.make`.

They stand for the files that users have, so they are never made again. Only a file that is
missing gets written, as for a new kind of model.
"""

import contextlib
import json
import shutil
import tempfile
import warnings
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from format_1.make import LABELLED, images
from resnet_oracle import random_weights
from safetensors.numpy import save_file

import clearwood as cw
from clearwood import zoo

HERE = Path(__file__).parent
ROWS, NETWORK = HERE / "rows.csv", HERE / "pretrained.cw"
TARGETS, DERIVED_FROM = ("late", "grade", "amount"), ("note", "shop", "day")
COSTS = {"missed": 4, "false_alarm": 1}
MEMBERS = [("linear", 1, {}), ("boosting", 2, {"n_estimators": 3})]


def small(kind, **settings):
    return kind(n_estimators=4, random_state=0, **settings)


# Each file, with its target among the rows and its model.
MODELS = {
    "tree": ("late", cw.DecisionTreeClassifier(max_depth=4, shrinkage=5, derive=True)),
    "tree_of_words": ("late", cw.DecisionTreeClassifier(max_depth=3, derive={"note": "text"})),
    "weighted": ("grade", cw.C45Classifier(max_depth=2, class_weight="balanced")),
    "forest": ("amount", small(cw.RandomForestRegressor, max_depth=3, derive=True)),
    "boosting": ("grade", small(cw.GradientBoostingClassifier, derive=True)),
    "mix": ("late", cw.GradientBoostingClassifier(learning_rate=0.5, random_state=0)),
    "many_classes": (
        "shop",
        cw.RandomForestClassifier(n_estimators=2, max_depth=4, random_state=0),
    ),
    "blend": ("late", cw.BlendClassifier(MEMBERS, derive=True, random_state=0)),
    "blend_of_numbers": ("amount", cw.BlendRegressor(MEMBERS, random_state=0)),
    "linear": ("late", cw.LogisticRegression(derive=True)),
    "additive": ("grade", cw.AdditiveClassifier(random_state=0)),
    "additive_pair": ("amount", cw.AdditiveRegressor(pairs=[("size", "zone")], random_state=0)),
    "calibrated": ("grade", cw.CalibratedClassifier(small(cw.RandomForestClassifier, max_depth=2))),
    "threshold": ("late", cw.ThresholdClassifier(cw.LogisticRegression(), costs=COSTS)),
    "interval": ("amount", cw.IntervalRegressor(cw.LogTargetRegressor(cw.LinearRegression()))),
    "log_target": ("amount", cw.LogTargetRegressor(small(cw.GradientBoostingRegressor))),
}


def answers(model):
    """What a model says, as lists by name."""
    rows = cw.read_table(ROWS, schema=model.schema_)[::16]
    methods = ("predict", "predict_proba", "predict_interval")
    found = {each: getattr(model, each)(rows).tolist() for each in methods if hasattr(model, each)}
    if hasattr(model, "predict_quantiles"):
        found["predict_quantiles"] = model.predict_quantiles(rows, [0.2, 0.8]).tolist()
    return found


def network_answers(model):
    """The class probabilities of a CNN on a backbone, whose file holds that backbone too."""
    return model.apply(images(3, 8)).values["probabilities"].tolist()


def _write_network():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save_file(random_weights(width=2), "resnet.safetensors")
        model = zoo.CNN(pretrained="resnet.safetensors", size=16).fit(LABELLED, out="run")
        shutil.copy("run/model.cw", NETWORK)
    NETWORK.with_suffix(".json").write_text(json.dumps(network_answers(model)) + "\n")


def _write_rows():
    generator, count = np.random.default_rng(0), 400
    days = [datetime(2024, 1, 1) + timedelta(hours=41 * row) for row in range(count)]
    size, shop = generator.integers(1, 99, count), generator.integers(60, size=count)
    zone, angry = generator.choice(["北", "south"], count), generator.random(count) < 0.3
    filler = generator.choice(["parcel", "came", "today", "box", "was", "fine", "blue"], (count, 7))
    level = size / 50 * (1 + (zone == "北")) + shop % 3 + [day.weekday() > 4 for day in days]
    level += generator.normal(0, 0.2, count)
    frame = {
        "day": days,
        "size": [None if row % 17 == 0 else int(each) for row, each in enumerate(size)],
        "zone": zone,
        "shop": [f"shop {each}" for each in shop],
        "note": [
            " ".join([*own, *["refund"] * bad])
            for own, bad in zip(filler, angry.tolist(), strict=True)
        ],
        "late": np.where(level + 3 * angry > 4.5, "yes", "no"),
        "grade": np.array(["low", "mid", "top"])[np.digitize(level, [2, 3.5])],
        "amount": np.exp(level / 2).round(2),
    }
    pl.DataFrame(frame).write_csv(ROWS, datetime_format="%Y-%m-%d %H:%M")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cw.errors.ClearwoodWarning)
    if not ROWS.exists():
        _write_rows()
    if not NETWORK.exists():
        _write_network()
    for name, (target, model) in MODELS.items():
        if not (path := HERE / f"{name}.cw").exists():
            X, y = cw.read_table(ROWS).split(target)
            unused = [*TARGETS] if getattr(model, "derive", 0) else [*TARGETS, *DERIVED_FROM]
            cw.save(model.fit(X.drop([each for each in unused if each != target]), y), path)
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
