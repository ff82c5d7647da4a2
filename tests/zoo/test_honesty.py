"""Copies, intervals, calibration and diagnosis."""

import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage, optimize, special, stats

from clearwood import _archive, debug, nn, zoo
from clearwood.errors import ConvergenceWarning, DataWarning, NotFittedError, ParameterError
from clearwood.metrics.uncertainty import jackknife_margin
from clearwood.model_selection import hold_out
from clearwood.zoo import training
from clearwood.zoo.common import calibration, copies, generated, pictures
from clearwood.zoo.common.classifying import Parts

pytestmark = pytest.mark.filterwarnings("ignore:.*few to learn from scratch")

DIGITS = generated.digits(600)
SMALL = {"steps": 60, "width": 8, "size": 12, "batch_size": 32}


def clouds(count, seed=0):
    """Images that are smooth, as photographs are, and all differ."""
    noise = np.random.default_rng(seed).normal(size=(count, 48, 48, 3))
    smooth = ndimage.gaussian_filter(noise, (0, 4, 4, 1))
    return np.clip(110 + 40 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def as_jpeg(image):
    image.save(file := io.BytesIO(), "jpeg", quality=30)
    return Image.open(file)


@pytest.mark.parametrize(
    "change",
    [
        Image.Image.copy,
        as_jpeg,
        ImageOps.mirror,
        lambda image: image.resize((90, 70)),
        lambda image: ImageEnhance.Brightness(image).enhance(1.2),
        lambda image: ImageOps.crop(image, 1),
    ],
)
def test_a_changed_copy_joins_its_original_and_nothing_else_does(change):
    images = list(clouds(40))
    images += [np.asarray(change(Image.fromarray(image))) for image in images[:20]]
    assert copies.groups_of_copies(images).tolist() == [*range(40), *range(20)]


def test_drawings_that_merely_look_alike_are_no_copies_and_a_large_set_is_searched(monkeypatch):
    monkeypatch.setattr(copies, "_MOST_PAIRS", 1)
    images = np.r_[DIGITS["x"], DIGITS["x"][:300] // 2][..., None]
    assert copies.groups_of_copies(images).tolist() == [*range(600), *range(300)]


@pytest.mark.parametrize(
    ("name", "y"),
    [("CNN", np.arange(90) % 2), ("FCN", np.arange(90 * 48 * 48).reshape(90, 48, 48) % 2)],
)
def test_no_copy_of_a_held_out_image_is_trained_on(name, y):
    images = np.r_[clouds(30), clouds(30), clouds(30) + 3]
    model = getattr(zoo, name)(steps=1, width=1).fit({"x": images, "y": y})
    if name == "CNN":
        parts = model._parts.train, model._parts.validation, model._parts.test
    else:
        parts = model._train_rows, model._validation_rows, model._test_rows
    assert sorted(number for rows in parts for number in set(rows % 30)) == list(range(30))
    assert sum(map(len, parts)) == 90


def test_copies_of_a_users_own_test_images_leave_the_training_part():
    labels, splits = np.array(["a", "b"] * 20), np.repeat(["train", "test"], [30, 10])
    with pytest.warns(DataWarning, match="has 4 images that may be copies.*left out"):
        parts = Parts.of(labels, splits, np.arange(40) % 36)
    assert parts.test.tolist() == list(range(30, 40))
    assert sorted([*parts.train, *parts.validation]) == list(range(4, 30))
    with pytest.warns(DataWarning, match="Too few would be left"):
        assert len(Parts.of(labels, splits, np.arange(40) % 10).train) > 20
    with pytest.warns(DataWarning, match="40 images look like copies of too few"):
        assert len(Parts.of(labels, groups=np.arange(40) % 2).test) == 6


def test_a_checkpoint_of_the_first_release_goes_on_with_its_split(tmp_path, monkeypatch):
    def fit(**options):
        return zoo.CNN(steps=4, width=1, size=8).fit(data, out=tmp_path, **options)

    def interrupt(progress):
        if progress.step == 2:
            raise KeyboardInterrupt

    data, path = {"x": np.r_[clouds(20), clouds(20)], "y": np.arange(40) % 2}, "checkpoint.cw"
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(pictures, "png", lambda picture: b"")
    with pytest.raises(KeyboardInterrupt):
        fit(callback=interrupt)
    saved = _archive.read(tmp_path / path, "zoo checkpoint")
    del saved["joins_copies"], saved["identity"]["pretrained"]
    _archive.write(tmp_path / path, "zoo checkpoint", saved)
    old = sorted(hold_out(40, 6, seed=0, stratify=data["y"])[1])
    for _ in range(2):  # The checkpoint that it writes must remember that too.
        assert fit(resume=True)._parts.test.tolist() == old
    assert fit()._parts.test.tolist() != old


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=30)
    means = values.reshape(10, 3).mean(axis=1)
    found = jackknife_margin(lambda rows: values[rows].mean(), np.arange(30) // 3)
    assert found == pytest.approx(stats.t.ppf(0.975, 9) * stats.sem(means), rel=1e-3)


def test_calibration_finds_the_best_factor_and_stays_modest_on_few_rows():
    generator = np.random.default_rng(0)
    logits = generator.normal(size=(3000, 3))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    best = optimize.minimize_scalar(
        lambda x: -special.log_softmax(x * 5 * logits, axis=1)[np.arange(3000), labels].mean()
    )
    assert calibration.scale_for(5 * logits, labels) == pytest.approx(best.x, rel=0.01)
    sure = np.tile([30.0, 0.0], (6, 1))
    assert special.expit(30 * calibration.scale_for(sure, np.zeros(6, int))) == pytest.approx(
        0.8, 1e-3
    )


@pytest.fixture(scope="module")
def memoriser(tmp_path_factory):
    images, labels = clouds(400), np.random.default_rng(1).integers(2, size=400)
    data = {"x_train": images[:100], "y_train": labels[:100]}
    data |= {"x_test": images[100:], "y_test": labels[100:]}
    model = zoo.CNN(**SMALL | {"steps": 100}, augment=False, mirror=False, learning_rate=0.01)
    with pytest.warns(ConvergenceWarning, match="Overfitting.*augment=true"):
        return model.fit(data, out=tmp_path_factory.mktemp("memoriser"))


def test_a_short_run_validates_often_and_is_not_sure_of_what_it_learnt_by_heart(memoriser):
    assert len(memoriser.history_["validation"]["accuracy"]) == 10
    assert memoriser.metrics_["confidence"] < 0.75
    assert memoriser.margins_["accuracy"] == pytest.approx(1.96 * (0.25 / 300) ** 0.5, rel=0.03)


def test_diagnose_gives_the_findings_of_a_saved_model(memoriser):
    findings = debug.diagnose(zoo.load(memoriser.files_[0]))
    assert (findings.kinds, findings[0].settings) == (["overfitting"], {"augment": True})


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize(("rate", "fault"), [(1e-5, "small"), (3.0, "large"), (1e30, "large")])
def test_a_wrong_rate_is_named_and_the_advice_cures_it(rate, fault):
    finding = debug.diagnose(zoo.CNN(**SMALL, learning_rate=rate), DIGITS["x"], DIGITS["y"])[0]
    assert finding.kind == f"learning_rate_too_{fault}"
    cured = zoo.CNN(**SMALL, **finding.settings).fit(DIGITS)
    assert cured.metrics_["accuracy"] > 0.7
    assert not debug.diagnose(cured, DIGITS)


def test_dead_units_are_found_after_a_run_and_on_given_images():
    def kill(progress):
        norm = next(each for each in model.network_ if isinstance(each, nn.BatchNorm2d))
        norm.bias.data[1:] = -100

    model = zoo.CNN(**SMALL)
    with pytest.warns(ConvergenceWarning, match="Dead units: 88% of the 8 in ReLU 1 of"):
        model.fit(DIGITS, callback=kill)
    model.findings_ = []
    assert debug.diagnose(model, DIGITS["x"][:50]).kinds == ["dead_units"]


def test_diagnose_says_what_it_cannot_do():
    with pytest.raises(NotFittedError, match="Pass its data"):
        debug.diagnose(zoo.CNN())
    with pytest.raises(ParameterError, match="width"):
        debug.diagnose(zoo.CNN(width=0), DIGITS)
    model = zoo.DiscoGAN(steps=20, width=1, batch_size=2, size=8).fit([clouds(10), clouds(10, 1)])
    assert "Not checked" in debug.diagnose(model).skipped
