"""DCGAN and DiscoGAN train for seconds and must learn. Runs made ill must say so."""

import warnings

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from clearwood import nn, zoo
from clearwood.errors import ConvergenceWarning, DataError, DataWarning, ParameterError
from clearwood.zoo import dcgan, training
from clearwood.zoo.common import generated
from clearwood.zoo.generative import adversarial, likeness
from clearwood.zoo.readers.pixels import fit_pixels

SMALL = {"size": 12, "width": 16, "batch_size": 16, "augment": False}
TINY = {"steps": 2, "width": 2, "batch_size": 2}
untrained = pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def flat(images):
    return images.reshape(len(images), -1) / 255


@pytest.fixture(scope="module")
def digits():
    made = generated.digits(600)
    return fit_pixels(made["x"][..., None], (12, 12), 1), made["y"]


@pytest.fixture(scope="module")
def drawer(digits, tmp_path_factory):
    model = zoo.DCGAN(steps=1000, latent=16, learning_rate=0.003, discriminator_rate=0.003, **SMALL)
    model.count = 500
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):  # It is healthy.
        return model.fit(digits[0], out=tmp_path_factory.mktemp("g"))


def test_dcgan_draws_every_digit_and_copies_none(drawer, digits):
    images, labels = digits
    gaps = cdist(flat(drawer.apply().values["images"]), flat(images))
    assert np.bincount(labels[gaps.argmin(axis=1)], minlength=10).min() >= 10
    among_real = np.sort(cdist(flat(images), flat(images)))[:, 1].mean()
    # Pixels drawn apart from each other have the right brightness, but form no strokes.
    scrambled = np.random.default_rng(0).permuted(flat(images), axis=0)
    of_scrambled = cdist(scrambled, flat(images)).min(axis=1).mean()
    assert 0.8 * among_real < gaps.min(axis=1).mean() < 0.75 * of_scrambled
    assert drawer.metrics_["novelty"] == pytest.approx(gaps.min(axis=1).mean() / among_real, 0.05)


def test_dcgan_writes_its_pictures_and_its_file_draws_by_the_seed(drawer, tmp_path):
    sizes = {path.split("/")[-1]: Image.open(path).size for path in drawer.files_[3:]}
    grids = {"samples": (8, 8), "progress": (20, 8), "walk": (12, 8), "nearest": (12, 2)}
    assert sizes == {f"{name}.png": (62 * x, 62 * y) for name, (x, y) in grids.items()}
    loaded = zoo.load(drawer.files_[0])
    loaded.count = 3
    images = loaded.apply(out=tmp_path).values["images"]
    np.testing.assert_allclose(images, drawer.apply().values["images"][:3], atol=1)
    np.testing.assert_array_equal(Image.open(tmp_path / "drawn/0002.png"), images[2, ..., 0])
    assert (images != loaded.apply(seed=1).values["images"]).any()
    with pytest.raises(ParameterError, match="takes no inputs"):
        loaded.apply(images)


@pytest.mark.parametrize(
    ("settings", "ill"),
    [
        # Against a discriminator that stands still, one image is the best answer.
        ({"discriminator_rate": 1e-6, "learning_rate": 0.01}, "Mode collapse"),
        ({"latent": 1}, "Mode collapse"),
        ({"learning_rate": 1e-5}, "The discriminator has won"),
    ],
)
def test_an_ill_run_gets_its_own_warning_and_no_other(digits, settings, ill):
    with pytest.warns(ConvergenceWarning, match=ill) as caught:
        zoo.DCGAN(steps=250, **SMALL, **settings).fit(digits[0])
    assert len(caught) == 1


def test_a_run_that_relapses_keeps_its_last_good_generator(digits):
    model = zoo.DCGAN(steps=150, **SMALL)

    def ruin(progress):
        if progress.step == 149:
            model.network_.generator[-2].bias.data[:] = 100

    with pytest.warns(ConvergenceWarning, match="Mode collapse.*step 100 did better"):
        model.fit(digits[0], callback=ruin)
    assert model.history_["validation"]["variety"][-1] == [150, 0]
    assert model.metrics_["distance"] == model.history_["validation"]["distance"][-2][1]


@pytest.fixture(scope="module")
def colourings():
    return [fit_pixels(images, (12, 12), 3) for images in generated.coloured_digits(300)]


@pytest.fixture(scope="module")
def translator(colourings, tmp_path_factory):
    model = zoo.DiscoGAN(steps=300, batch_size=8, learning_rate=0.005, augment=False, mirror=False)
    return model.fit([images[:250] for images in colourings], out=tmp_path_factory.mktemp("d"))


@pytest.mark.parametrize(("to", "source"), [("b", 0), ("a", 1)])
def test_discogan_changes_the_colours_and_keeps_the_digit(translator, colourings, to, source):
    model = zoo.load(translator.files_[0])
    model.to, fresh, others = to, colourings[source][250:], colourings[1 - source]
    # The right answer, which training never saw: the same ink in the other set's colours.
    pens, papers = np.array([[(255, 160, 40), (0, 110, 70)], [(20, 30, 90), (250, 240, 210)]])
    ink = (fresh[..., :1] - papers[source, 0]) / (pens - papers)[source, 0]
    truth = papers[1 - source] + ink * (pens - papers)[1 - source]
    images = model.apply(fresh).values["images"]
    assert np.abs(images - truth).mean() < 0.7 * np.abs(others.mean(axis=0) - truth).mean()
    assert np.mean(cdist(flat(images), flat(truth)).argmin(axis=1) == np.arange(50)) > 0.9
    assert model.metrics_["distance"] < 0.2 * model.metrics_["baseline"]


def test_discogan_translates_files_and_lists_those_that_it_cannot(translator, colourings, tmp_path):
    for name, image in zip(("one/x.png", "two/x.png"), colourings[0], strict=False):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        Image.fromarray(image).save(tmp_path / "in" / name)
    (tmp_path / "in/broken.jpg").write_text("no image")
    with pytest.warns(DataWarning, match="broken.jpg"):
        output = translator.apply(tmp_path / "in", out=tmp_path / "out")
    written = [Image.open(path) for path in output.files if "translated/" in path]
    np.testing.assert_array_equal(written, translator.apply(colourings[0][:2]).values["images"])
    assert [path.split("/")[-1] for path in translator.files_[3:]] == ["a-b-a.png", "b-a-b.png"]


def test_translating_a_result_again_does_not_write_over_it(translator, colourings, tmp_path):
    translator.apply(colourings[0][:1], out=tmp_path)
    before = (tmp_path / "translated/0.png").read_bytes()
    output = translator.apply(tmp_path / "translated", out=tmp_path)
    assert output.files[-1].endswith("0-new.png")
    assert (tmp_path / "translated/0.png").read_bytes() == before


def test_discogan_learns_to_zoom_between_digits_with_a_margin_and_without():
    images = generated.digits(600)["x"][..., None]
    wide = fit_pixels(np.pad(images, ((0, 0), (4, 4), (4, 4), (0, 0))), (14, 14), 1)
    close = fit_pixels(images, (10, 10), 1)
    model = zoo.DiscoGAN(steps=200, width=4, batch_size=8, augment=False)
    model.fit([wide[:250], close[250:500]])
    for model.to, fresh, truth in (("b", wide[500:], close[500:]), ("a", close[500:], wide[500:])):
        resized = fit_pixels(fresh, truth.shape[1:3], 1)
        errors = [
            cdist(flat(x), flat(truth)) for x in (model.apply(fresh).values["images"], resized)
        ]
        assert errors[0].trace() < 0.6 * errors[1].trace()
        assert np.mean(errors[0].argmin(axis=1) == np.arange(100)) > 0.8


@pytest.mark.parametrize(
    ("change", "invert", "inverts"),
    [
        (np.invert, None, True),
        (np.invert, False, False),
        (np.copy, None, False),
        (np.copy, True, True),
        (lambda images: noise(*images.shape) // 2 + 128, None, False),  # Light, with no ground.
    ],
)
def test_discogan_starts_from_the_negative_only_for_opposite_grounds(
    digits, change, invert, inverts
):
    first, second = digits[0][:20], change(digits[0][20:40])
    images = zoo.DiscoGAN(invert=invert, **TINY).fit([first, second]).apply(first).values["images"]
    assert np.corrcoef(images.ravel(), first.ravel())[0, 1] * (-1 if inverts else 1) > 0.9


def test_discogans_test_part_has_no_say_in_the_model():
    def weights(seed):
        first = {"x_train": noise(20, 8, 8), "x_test": noise(5, 8, 8, seed=seed)}
        return zoo.DiscoGAN(**TINY).fit([first, noise(20, 8, 8, seed=1)]).network_.state_dict()

    np.testing.assert_equal(weights(2), weights(3))


@untrained
@pytest.mark.parametrize("shape", [(8, 8, 1), (9, 31, 3), (23, 14, 1)])
def test_images_may_have_any_shape_and_the_two_sets_may_differ(shape):
    images = noise(12, *shape)
    assert zoo.DCGAN(**TINY).fit(images).apply().values["images"].shape == (64, *shape)
    model = zoo.DiscoGAN(**TINY).fit([images, noise(10, 48, 60, 3)])
    assert model.apply(images).values["images"].shape == (12, 26, 32, 3)
    model.to = "a"
    assert model.apply(images[:1]).values["images"].shape == (1, *shape[:2], 3)


@pytest.mark.parametrize(
    ("model", "data", "error", "message"),
    [
        ("DCGAN", noise(9, 8, 8), DataError, "10 or more training images, not 9"),
        ("DCGAN", noise(12, 6, 30), DataError, "30 × 6 pixels"),
        ("DCGAN", noise(1, 8, 8).repeat(12, axis=0), DataError, "one image 12 times"),
        ("DiscoGAN", noise(12, 8, 8), ParameterError, "two sets of images, not 1"),
        ("DiscoGAN", [noise(12, 8, 8), noise(3, 8, 8)], DataError, "Set B needs 10"),
    ],
)
def test_unusable_data_is_refused(model, data, error, message):
    with pytest.raises(error, match=message):
        getattr(zoo, model)(**TINY).fit(data)


@untrained
@pytest.mark.parametrize(("name", "n_sets"), [("DCGAN", 1), ("DiscoGAN", 2)])
def test_a_resumed_run_writes_the_same_files(name, n_sets, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(getattr(zoo, name), "_validate_every", 2)
    model = getattr(zoo, name)(**TINY | {"steps": 6})
    data = [noise(12, 8, 8, 3, seed=seed) for seed in range(n_sets)]

    def stop(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    model.fit(data, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        model.fit(data, out=tmp_path / "broken", callback=stop)
    model.fit(data, out=tmp_path / "broken", resume=True)
    for path in [tmp_path / "whole/model.cw", *tmp_path.glob("whole/*.png")]:
        assert path.read_bytes() == (tmp_path / "broken" / path.name).read_bytes()


def test_a_shift_moves_an_image_whole_and_its_gradient_back():
    images = nn.Tensor(np.random.default_rng(0).random((200, 16, 19, 2)) + 1, requires_grad=True)
    moved = adversarial.shifted(images, np.random.default_rng(1))
    pairs = zip(moved.data, images.data, strict=True)
    places = {tuple(np.argwhere(new == old[8, 8, 0])[0, :2]) for new, old in pairs}
    assert places == {(y, x) for y in range(6, 11) for x in range(6, 11)}
    (moved * moved / 2).sum().backward()
    np.testing.assert_array_equal(images.grad, images.data * np.isin(images.data, moved.data))


def test_nearest_images_are_those_of_brute_force():
    images, own = noise(2500, 5, 5, 1), np.arange(0, 2500, 100)
    gaps = cdist(flat(images[own]), flat(images))
    np.testing.assert_array_equal(likeness.nearest(images[own], images), [own, 0 * own])
    places, lengths = likeness.nearest(images[own], images, own)
    np.testing.assert_array_equal(places, gaps.argsort()[:, 1])
    np.testing.assert_allclose(lengths, np.sort(gaps)[:, 1], rtol=1e-5)


def test_the_distance_of_single_pixels_is_wassersteins():
    first, second = noise(100, 1, 1, 1), noise(300, 1, 1, 1, seed=1) // 2
    expected = wasserstein_distance(first.ravel(), second.ravel()) / 255
    assert likeness.distance(first, second) == pytest.approx(expected, rel=0.01)


def test_patches_rank_real_digits_then_samples_then_noise_and_blur(drawer, digits):
    real, fresh = digits[0][:300], digits[0][300:]
    shuffled = np.random.default_rng(0).permuted(fresh, axis=0)
    blur = np.broadcast_to(fresh.mean(axis=0).astype(np.uint8), fresh.shape)
    sets = fresh, drawer.apply().values["images"], shuffled, blur, noise(*fresh.shape)
    best, ours, *bad = (likeness.patch_distance(images, real) for images in sets)
    assert best < ours < 0.8 * min(bad)
    assert drawer.metrics_["patch_distance"] < 0.8 * min(bad)


def test_copies_have_no_novelty_and_repeats_no_variety(digits):
    real, fresh, rows = digits[0][:300], digits[0][300:], np.arange(300)
    assert likeness.novelty(real[:50], real, rows) == 0
    assert likeness.variety(fresh[rows % 10], real) == 0
    assert likeness.novelty(fresh, real, rows) == pytest.approx(1, abs=0.05)
    assert likeness.variety(fresh, real) == pytest.approx(1, abs=0.05)


def test_a_walk_passes_its_stops_and_stays_as_far_out():
    stops = np.random.default_rng(0).standard_normal((3, 5000))
    points = dcgan.walk(stops, 5)
    np.testing.assert_allclose(points[[0, 4, 5, 9]], stops[[0, 1, 1, 2]], atol=1e-6)
    np.testing.assert_allclose(points.std(axis=1), 1, atol=0.04)
