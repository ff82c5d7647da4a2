"""Models on a backbone, and runs that start from a saved model."""

import shutil

import huggingface_hub
import numpy as np
import pytest
import resnet_oracle
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from clearwood import _archive, nn, zoo
from clearwood.errors import DataError, DataWarning, ModelFileError, ParameterError
from clearwood.losses import softmax
from clearwood.zoo import training
from clearwood.zoo.common import generated, head, pictures
from clearwood.zoo.scenes import shapes
from clearwood.zoo.scenes.pool import POOL_SIZE, Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*few to learn from scratch")

DIGITS = generated.digits(900)
SCENES = shapes.scenes(60)
MASKED = {"x": np.stack([s.image for s in SCENES]), "y": np.stack([s.mask > 0 for s in SCENES])}


def digits(kinds, count=900):
    rows = np.flatnonzero(np.isin(DIGITS["y"], kinds))[:count]
    return {name: array[rows] for name, array in DIGITS.items()}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(pictures, "png", lambda picture: b"")


def test_few_images_get_a_head_and_a_cross_validated_score_and_the_file_stands_alone(
    weights, tmp_path
):
    copy, seen = shutil.copy(weights, tmp_path), []
    model = zoo.CNN(pretrained=copy).fit(digits([0, 1], 40), out=tmp_path, callback=seen.append)
    assert (model.steps_, model.scored_by_) == (0, "cross_validation")
    assert model.layout_["shape"] == [128, 128, 1]
    assert "40 to train on. A head" in seen[0].summary
    assert model.metrics_["accuracy"] > 0.9
    assert 0.03 < model.margins_["accuracy"] < 0.15
    (tmp_path / weights.name).unlink()
    fresh = {name: array[-30:] for name, array in digits([0, 1]).items()}
    loaded, ours = (each.apply(fresh) for each in (zoo.load(tmp_path), model))
    np.testing.assert_array_equal(loaded.values["probabilities"], ours.values["probabilities"])
    assert loaded.metrics["accuracy"] > 0.9
    assert zoo.load(tmp_path).margins_ == model.margins_


def test_cross_validation_finds_nothing_in_labels_drawn_at_random_even_with_copies(weights):
    images, labels = DIGITS["x"][:60], np.random.default_rng(0).permutation(60) % 2
    data = {"x": np.tile(images, (3, 1, 1)), "y": np.tile(labels, 3)}
    model = zoo.CNN(pretrained=weights, size=32).fit(data)
    assert abs(model.metrics_["accuracy"] - 0.5) < model.margins_["accuracy"]
    assert model.margins_["accuracy"] > 0.1  # That of 60 images, and not of 180.
    assert model.metrics_["confidence"] < 0.65


def test_the_head_is_a_penalised_logistic_regression():
    generator = np.random.default_rng(0)
    labels = np.arange(90) % 3
    features = generator.normal(size=(90, 200)) + np.eye(3, 200)[labels] + 5
    examples = head.Examples(features, labels, np.arange(90))
    scaled = features / (features - features.mean(axis=0)).std()
    ours = head._path(examples, np.zeros((201, 3)))[2]
    theirs = LogisticRegression(C=1 / (90 * 0.1), tol=1e-8, max_iter=999).fit(scaled, labels)
    expected = theirs.predict_proba(scaled)
    np.testing.assert_allclose(softmax(examples.logits(ours)), expected, atol=0.005)


def test_fine_tuning_changes_only_the_last_stage_and_is_kept_only_if_it_helps(weights):
    def fit(**settings):
        model = zoo.CNN(pretrained=weights, size=32, **settings).fit(DIGITS)
        first = nn.ResNet.from_pytorch(resnet_oracle.random_weights(width=8)).state_dict()
        last = model.network_.backbone.state_dict()
        return model.metrics_, [name for name in first if (first[name] != last[name]).any()]

    alone, unchanged = fit(steps=1, learning_rate=1e-9)
    assert (alone["fine_tuned"], unchanged) == (0, [])
    tuned, changed = fit(steps=200, learning_rate=0.03)
    assert tuned["fine_tuned"] == 1
    assert tuned["accuracy"] > alone["accuracy"] + 0.03
    assert changed
    assert all(name.startswith("stages.4") and "running" not in name for name in changed)
    assert fit(steps=5, learning_rate=10) == (alone, [])


def test_a_name_is_fetched_from_its_repository_and_no_network_is_explained(weights, monkeypatch):
    def download(repository, file):
        asked.append((repository, file))
        if len(asked) > 1:
            raise ConnectionError("no route")
        return weights

    asked, model = [], zoo.CNN(pretrained="resnet50", size=16)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    model.fit(digits([0, 1], 20))
    assert asked == [("timm/resnet50.a1_in1k", "model.safetensors")]
    with pytest.raises(ModelFileError, match=r"could not be fetched.*no route.*path of that file"):
        model.fit(digits([0, 1], 20))


def test_a_wrong_name_file_or_shape_is_named_with_the_way_out(tmp_path):
    (tmp_path / "text").write_text("no weights")
    (tmp_path / "model.cw").touch()
    save_file({"encoder.weight": np.ones(3)}, tmp_path / "other")
    save_file(resnet_oracle.random_weights() | {"bn1.bias": np.ones(9)}, tmp_path / "shape")
    for name, message in {
        "resnet19": "takes resnet18, resnet50 or the path.*no file",
        "text": "no whole safetensors file.*takes resnet18",
        "model.cw": "--start",
        "other": "holds no ResNet.*'encoder.weight'.*takes resnet18",
        "shape": r"'bn1.bias' has shape \(9,\).*takes resnet18",
    }.items():
        with pytest.raises((ParameterError, ModelFileError), match=message):
            zoo.CNN(pretrained=tmp_path / name).fit()
    with pytest.raises(ParameterError, match="unless pretrained is set"):
        zoo.CNN(steps=0).fit()


def test_a_file_that_asks_for_a_vast_backbone_is_refused(weights, tmp_path):
    zoo.CNN(pretrained=weights, size=16).fit(digits([0, 1], 20), out=tmp_path)
    content = _archive.read(tmp_path / "model.cw", "zoo model")
    content["layout"]["backbone"]["width"] = 4096
    _archive.write(tmp_path / "model.cw", "zoo model", content)
    with pytest.raises(ModelFileError, match="more weights than it holds"):
        zoo.load(tmp_path)


def test_training_from_scratch_on_few_images_suggests_a_backbone():
    with pytest.warns(DataWarning, match="15 images are few.*pretrained=resnet18"):
        zoo.CNN(steps=1, width=2).fit(digits([0, 1], 20))


def test_fcn_learns_on_a_backbone_that_stays_as_it_was(weights, tmp_path):
    settings = {"steps": 60, "width": 4, "batch_size": 4, "learning_rate": 0.02, "size": 48}
    model = zoo.FCN(pretrained=weights, **settings).fit(MASKED, out=tmp_path)
    assert model.metrics_["mean_iou"] > 0.75
    first = nn.ResNet.from_pytorch(resnet_oracle.random_weights(width=8))
    np.testing.assert_equal(model.network_.backbone.resnet.state_dict(), first.state_dict())
    mask = zoo.load(tmp_path).apply(MASKED["x"][0]).values["masks"][0]
    assert np.mean(mask == MASKED["y"][0]) > 0.9


def test_faster_rcnn_learns_on_a_backbone(weights):
    model = zoo.FasterRCNN(pretrained=weights, steps=100, width=4, learning_rate=0.01).fit()
    assert model.metrics_["mean_average_precision"] > 0.2
    assert 0 < model.margins_["mean_average_precision"] < 0.15


def test_a_pool_makes_each_view_once_and_uses_it_about_eight_times():
    made, generator = [], np.random.default_rng(0)
    pool = Pool(lambda number: made.append(number) or number, batch_size=16)
    uses = np.bincount(np.ravel([pool.batch(step, generator) for step in range(600)]))
    assert len(made) == len(set(made))
    assert uses[POOL_SIZE:-POOL_SIZE].mean() == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize(("name", "data"), [("CNN", digits([0, 1], 40)), ("FCN", MASKED)])
def test_a_run_on_a_backbone_resumes_bit_for_bit(name, data, weights, tmp_path, monkeypatch):
    def fit(folder, **options):
        model = getattr(zoo, name)(pretrained=weights, steps=6, size=32, batch_size=4)
        model.fit(data, out=tmp_path / folder, **options)
        return (tmp_path / folder / "model.cw").read_bytes()

    def interrupt(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        fit("broken", callback=interrupt)
    assert fit("broken", resume=True) == fit("whole")


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    zoo.CNN(steps=80, width=8, size=16, batch_size=32).fit(digits(range(7)), out=folder)
    return folder


def test_a_run_from_a_saved_model_keeps_what_it_knew(earlier):
    model = zoo.CNN(steps=1, learning_rate=1e-6).fit(digits(range(7)), start=earlier)
    assert (model.width, model.layout_["shape"]) == (8, [16, 16, 1])
    assert model.metrics_["accuracy"] > 0.85


def test_a_run_from_a_saved_model_learns_new_classes_sooner(earlier):
    settings = {"steps": 8, "width": 8, "size": 16, "batch_size": 16}
    losses = [
        zoo.CNN(**settings).fit(digits([7, 8, 9]), start=start).metrics_["loss"]
        for start in (zoo.load(earlier), None)
    ]
    assert losses[0] < 0.8 * losses[1]


@pytest.mark.parametrize("name", ["CNN", "FCN"])
def test_a_saved_backbone_needs_no_weights_file_for_new_classes(name, weights, tmp_path):
    first, second = digits([0, 1], 20), digits([2, 3, 4], 30)
    if name == "FCN":
        first, second = MASKED, MASKED | {"y": np.stack([s.mask for s in SCENES])}
    copy = shutil.copy(weights, tmp_path)
    old = getattr(zoo, name)(pretrained=copy, steps=1, size=32).fit(first)
    (tmp_path / weights.name).unlink()
    new = getattr(zoo, name)(steps=1).fit(second, start=old)
    assert len(new.layout_["classes"]) > len(old.layout_["classes"])
    np.testing.assert_equal(*(m.network_.parameters()[0].data for m in (old, new)))


def test_a_start_that_does_not_suit_is_refused(earlier, tmp_path):
    with pytest.raises(ParameterError, match="has width=8, not 16"):
        zoo.CNN(width=16).fit(start=earlier)
    with pytest.raises(ParameterError, match="from another FCN, not from a CNN"):
        zoo.FCN().fit(start=earlier)
    with pytest.raises(ParameterError, match="holds the model to start from"):
        zoo.CNN().fit(start=earlier / "model.cw", out=earlier)
    (tmp_path / "text.txt").write_text("ab" * 600)
    writer = zoo.CharRNN(steps=1, width=2).fit(tmp_path / "text.txt")
    (tmp_path / "text.txt").write_text("cd" * 600)
    with pytest.raises(DataError, match=r"alphabet was 'ab'.*'cd' here"):
        zoo.CharRNN(steps=1).fit(tmp_path / "text.txt", start=writer)
