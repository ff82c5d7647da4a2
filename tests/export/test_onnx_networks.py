"""The ONNX of the MLPs, `cnn` and `fcn`, run on ONNX Runtime."""

import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
import resnet_oracle
from PIL import Image
from safetensors.numpy import save_file

from clearwood import MLPClassifier, MLPRegressor, export, zoo
from clearwood.cli import main
from clearwood.errors import ExportError
from clearwood.export import image_verification
from clearwood.export.engines import run_onnx
from clearwood.zoo.common import generated
from clearwood.zoo.scenes import shapes

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.ClearwoodWarning")

NUMBERS = np.random.default_rng(0).normal(size=(60, 2))
TABLE = pl.DataFrame(
    {
        "size": np.where(np.arange(60) % 7, 1000 + NUMBERS[:, 0], np.nan),
        "age": NUMBERS[:, 1],
        "colour": ["red", "green", None] * 20,
    }
)
NEW = TABLE.with_columns(pl.col("colour").replace("green", "blue"), age=pl.col("age").shift(1))
DIGITS, SCENES = generated.digits(200), shapes.scenes(30)
PHOTOS = np.stack([scene.image for scene in SCENES])


@pytest.mark.parametrize(
    ("activation", "hidden", "n_classes"),
    [("relu", (5, 4), 2), ("tanh", (5,), 3), ("logistic", (5,), 2), ("identity", (), 3)],
)
def test_an_mlp_classifier_in_onnx(activation, hidden, n_classes):
    labels = np.array(["a", "b", "c"])[NUMBERS[:, 1].argsort().argsort() * n_classes // 60]
    model = MLPClassifier(hidden, activation, solver="lbfgs", max_iter=5, random_state=0)
    prediction, *shares = run_onnx(export.to_onnx(model.fit(TABLE, labels)), NEW)
    assert prediction == model.predict(NEW).tolist()
    np.testing.assert_allclose(np.transpose(shares), model.predict_proba(NEW), atol=1e-9)


def test_an_mlp_regressor_of_two_outputs_in_onnx_is_verified(tmp_path):
    model = MLPRegressor((4,), max_iter=3, random_state=0).fit(TABLE, 50 * NUMBERS + 7)
    found = run_onnx(export.to_onnx(model), NEW)
    np.testing.assert_allclose(np.transpose(found), model.predict(NEW), rtol=1e-9)
    NEW.write_csv(tmp_path / "new.csv")
    assert export.verify(model, tmp_path / "new.csv", "onnx").passed


@pytest.fixture(scope="module", params=["scratch", "resnet18", "resnet50"])
def backbone(request, tmp_path_factory):
    if request.param == "scratch":
        return {}
    path = tmp_path_factory.mktemp("weights") / "small.safetensors"
    save_file(resnet_oracle.random_weights(bottleneck=request.param == "resnet50"), path)
    return {"pretrained": path}


def run(model, batches):
    graph = export.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return [session.run(None, {"images": images}) for images in batches]


def resized(images, size):
    return np.stack([Image.fromarray(image).resize(size) for image in images])


@pytest.mark.parametrize("is_grey", [True, False])
def test_a_cnn_in_onnx_resizes_and_recolours_as_apply_does(backbone, is_grey):
    data = DIGITS if is_grey else {"x": PHOTOS, "y": PHOTOS[:, 0, 0, 0] > 60}
    model = zoo.CNN(steps=50, width=4, size=24, batch_size=16, **backbone).fit(data)
    on_paper = resized(240 - DIGITS["x"][:6] // 8 * 7, (50, 41))[..., None]
    batches = [DIGITS["x"][:6, ..., None], on_paper, PHOTOS[:6], resized(PHOTOS[:6], (11, 9))]
    for images, (prediction, shares) in zip(batches, run(model, batches), strict=True):
        expected = model.apply(images).values
        np.testing.assert_allclose(shares, expected["probabilities"], atol=0.001)
        assert prediction.tolist() == expected["prediction"].tolist()
    assert np.ptp(model.apply(data["x"]).values["probabilities"], axis=0).max() > 0.01


def test_an_fcn_in_onnx_gives_the_masks_of_apply_at_any_size(backbone):
    model = zoo.FCN(steps=25, width=2, size=48, batch_size=4, learning_rate=0.03, **backbone)
    model.fit({"x": PHOTOS, "y": np.stack([scene.mask > 0 for scene in SCENES])})
    batches = [resized(PHOTOS[:2], size) for size in ((48, 32), (101, 150), (30, 21))]
    for images, (masks, shares) in zip(batches, run(model, batches), strict=True):
        expected = np.array(model.apply(images).values["masks"])
        assert np.mean(masks != expected) < 0.002 < expected.mean() < 0.998
        assert shares.shape == (*masks.shape, 2)


def test_the_command_verifies_onnx_on_images_and_writes_none_that_differs(
    tmp_path, monkeypatch, capsys
):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["clearwood", "export", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    zoo.CNN(steps=50, width=4, size=12).fit(DIGITS, out="run")
    (tmp_path / "new").mkdir()
    for row in range(3):
        Image.fromarray(DIGITS["x"][row]).save(f"new/{row}.jpg")
    status, text = command("run/model.cw", "--to", "onnx", "--verify", "new", "--out", "a.onnx")
    assert (status, "agrees with the model on all 3 images" in text) == (0, True)
    assert onnx.load("a.onnx").graph.input[0].name == "images"
    assert "only export is --to onnx" in command("run", "--to", "sql")[1]

    other = export.to_onnx(zoo.CNN(steps=1, width=1, size=8).fit(DIGITS))
    monkeypatch.setattr(image_verification, "images_to_onnx", lambda model: other)
    status, text = command("run", "--to", "onnx", "--verify", "new", "--out", "b.onnx")
    assert (status, "new/0.jpg" in text, (tmp_path / "b.onnx").exists()) == (1, True, False)


def test_onnx_refuses_the_zoos_other_models():
    with pytest.raises(ExportError, match="covers cnn and fcn, not a DCGAN"):
        export.to_onnx(zoo.DCGAN())
