"""Each model trains for seconds, and must learn."""

import re

import numpy as np
import pytest
from PIL import Image

from clearwood import nn, zoo
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.zoo import training
from clearwood.zoo.common import generated, imaging, pictures


@pytest.fixture(scope="module")
def digits():
    return generated.digits(1200)


@pytest.fixture(scope="module")
def cnn(digits, tmp_path_factory):
    return zoo.CNN(steps=120, width=8, batch_size=32).fit(
        digits, out=tmp_path_factory.mktemp("cnn")
    )


def test_the_cnn_learns_digits_and_its_file_gives_the_same_answers(cnn, digits):
    assert cnn.metrics_["accuracy"] > 0.9
    assert cnn.metrics_["baseline"] == 0.1
    ours, loaded = (model.apply(digits["x"][:50]) for model in (cnn, zoo.load(cnn.files_[0])))
    np.testing.assert_array_equal(ours.values["probabilities"], loaded.values["probabilities"])
    assert np.mean(ours.values["prediction"] == digits["y"][:50].astype(str)) > 0.9
    assert [Image.open(path).format for path in cnn.files_[2:]] == ["PNG", "PNG"]


def test_the_cnn_reads_large_drawings_in_ink_on_paper(cnn, digits, tmp_path):
    for image, label in zip(digits["x"][:10], digits["y"][:10], strict=True):
        (tmp_path / f"in/{label}").mkdir(parents=True)
        drawing = Image.fromarray((230 - 0.9 * image).astype(np.uint8)).resize((200, 180))
        drawing.convert("RGB").save(tmp_path / f"in/{label}/scan.jpg")
    with pytest.warns(DataWarning, match="10 images with a light background"):
        output = cnn.apply(tmp_path / "in", out=tmp_path / "out")
    assert output.metrics["accuracy"] >= 0.9
    assert (tmp_path / "out/predictions.csv").read_text() == output.text
    assert output.text.startswith(f"input,prediction,probability\n{tmp_path}/in/0/scan.jpg,0,")


def test_the_test_part_has_no_say_in_the_model(digits):
    def weights(test_images):
        data = {"x_train": digits["x"][:100], "y_train": digits["y"][:100]}
        data |= {"x_test": test_images, "y_test": digits["y"][:20]}
        return zoo.CNN(steps=5, width=2).fit(data).network_.state_dict()

    np.testing.assert_equal(weights(digits["x"][100:120]), weights(255 - digits["x"][200:220]))


def test_colour_images_are_mirrored_unless_left_and_right_matter():
    images = np.random.default_rng(0).integers(50, size=(300, 8, 8, 3), dtype=np.uint8)
    images[::2, :, :3] = images[1::2, :, -3:] = 255
    data, seen = {"x": images, "y": np.arange(300) % 2}, []
    mirrored = zoo.CNN(steps=40, width=4).fit(data, callback=seen.append)
    assert "mirror=false" in seen[0].summary
    assert mirrored.metrics_["loss"] > 0.4
    assert zoo.CNN(steps=40, width=4, mirror=False).fit(data).metrics_["accuracy"] == 1


@pytest.mark.parametrize("shape", [(1, 9), (5, 5), (7, 64), (33, 17)])
def test_the_cnn_takes_images_of_any_shape(shape):
    images = np.random.default_rng(0).random((12, *shape))
    model = zoo.CNN(steps=2, width=2, batch_size=4).fit({"x": images, "y": np.arange(12) % 2})
    assert model.apply(images[:1]).values["probabilities"].shape == (1, 2)


def test_batch_norm_never_gets_a_last_batch_of_one_image(digits):
    data = {"x_train": digits["x"][:33], "y_train": digits["y"][:33]}
    data |= {f"{name}_{part}": digits[name][33:43] for name in "xy" for part in ("val", "test")}
    model = zoo.CNN(epochs=3, batch_size=32, width=2, size=8).fit(data)
    assert model.steps_ == 4
    assert all(np.isfinite(array).all() for array in model.network_.state_dict().values())


def test_a_warp_moves_the_centre_by_at_most_its_shift():
    dot = np.zeros((200, 41, 41, 1), np.float32)
    dot[:, 19:22, 19:22] = 1
    warps = imaging.random_warps(200, np.random.default_rng(0), 45, (2, 2), shift=0.25)
    moved = nn.grid_sample(dot, nn.affine_grid(warps, 41)).data[..., 0]
    np.testing.assert_allclose(moved.sum(axis=(1, 2)), 9 * 2**2, rtol=0.02)
    offsets = moved.sum(axis=1) @ np.arange(-20, 21) / 36
    assert 9.5 < np.abs(offsets).max() < 41 / 4 + 0.5


def test_the_transformer_beats_its_twin(digits, tmp_path):
    model = zoo.SpatialTransformer(steps=600, size=16, batch_size=32, learning_rate=0.004)
    errors = model.fit(digits, out=tmp_path).metrics_
    assert errors["error"] < 0.67 * errors["error_without"] < 0.4
    sample = {name: array[:100] for name, array in digits.items()}
    output = zoo.load(tmp_path).apply(sample, out=tmp_path / "applied")
    assert output.metrics["accuracy"] > 0.85
    assert Image.open(tmp_path / "applied/straightened.png").width == 12 * (72 + 2)


def test_the_transformer_starts_as_its_twin(digits):
    model = zoo.SpatialTransformer(steps=1, width=2, learning_rate=1e-12).fit(digits)
    canvas = np.random.default_rng(0).random((3, 42, 42, 1), np.float32)
    np.testing.assert_allclose(model.network_(canvas), model.network_.twin(canvas), atol=1e-5)


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    model = zoo.CharRNN(steps=250, width=64, length=32, batch_size=16, learning_rate=0.02)
    return model.fit(out=tmp_path_factory.mktemp("rnn"))


def test_the_rnn_learns_to_write_the_storys_words(writer):
    assert writer.metrics_["loss"] < 0.3 < 2.5 < writer.metrics_["baseline"]
    sample = zoo.load(writer.files_[0]).apply().values["sample"]
    known = set(re.findall(r"\w+", generated.story(200)))
    assert np.mean([word in known for word in re.findall(r"\w+", sample)]) > 0.9
    assert sample == writer.apply().values["sample"] != writer.apply(seed=1).values["sample"]


def test_the_rnn_scores_a_file_as_one_pass_would_and_writes_on(writer, tmp_path):
    text = generated.story(5) + "The sleepy her"
    (tmp_path / "start.txt").write_text(text.replace("The", "T§he"))
    with pytest.warns(DataWarning, match="new to the model: '§'"):
        output = writer.apply(tmp_path / "start.txt")
    letters = np.array([[writer.layout_["alphabet"].index(letter) for letter in text]])
    expected = nn.cross_entropy(writer.network_(letters[:, :-1])[0], letters[:, 1:]).item()
    assert output.metrics["loss"] == pytest.approx(expected, rel=1e-4)
    assert output.text.startswith("on ")


def test_the_last_tenth_of_a_text_is_held_out(tmp_path):
    (tmp_path / "text.txt").write_text("ab" * 900 + "cd" * 100)
    model = zoo.CharRNN(steps=40, width=8, length=8, learning_rate=0.05).fit(tmp_path / "text.txt")
    assert model.history_["validation"]["loss"][-1][1] < 0.1 < 2 < model.metrics_["loss"]
    (tmp_path / "text.txt").write_text("short")
    with pytest.raises(DataError, match="It needs 1,000 or more"):
        model.fit(tmp_path / "text.txt")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return zoo.SequenceClassifier(steps=120, width=16).fit(out=tmp_path_factory.mktemp("words"))


def test_the_sequence_classifier_learns_the_order_of_letters(classifier, tmp_path):
    assert classifier.metrics_["accuracy"] > 0.95 > 0.4 > classifier.metrics_["baseline"]
    expected = ["alternating", "doubling", "clustering"]
    (tmp_path / "new.txt").write_text("KaMoTi\n\nstaomn \nakstorn\n")
    (tmp_path / "new.csv").write_text("n;Word\n1;kamoti\n2;staomn\n3;akstorn\n4;\n")
    loaded = zoo.load(classifier.files_[0])
    assert loaded.apply(tmp_path / "new.txt").values["prediction"].tolist() == expected
    assert loaded.apply(tmp_path / "new.csv").values["prediction"].tolist() == [*expected, ""]
    with pytest.raises(ParameterError, match="Give the texts"):
        loaded.apply()


def test_a_text_is_judged_alike_in_any_company_and_stays_text(classifier):
    alone, among = (classifier.apply(np.array(x)) for x in (["kamo"], ["kamo", "=1+猫" * 9]))
    np.testing.assert_allclose(
        alone.values["probabilities"][0], among.values["probabilities"][0], rtol=1e-4
    )
    assert "\n'=1+猫" in among.text


def test_a_missing_text_gets_no_class(classifier):
    output = classifier.apply(np.array(["kamoti", None, np.nan], object))
    assert output.values["prediction"].tolist() == ["alternating", "", ""]


def test_a_second_run_does_not_learn_from_the_results_of_the_first(tmp_path):
    (tmp_path / "story.txt").write_text(generated.story(30))
    model, seen = zoo.CharRNN(steps=1, width=2, characters=5), []
    for _ in range(2):
        model.fit(tmp_path, out=tmp_path / "run", callback=seen.append)
    assert seen[0].summary == seen[-1].summary
    with pytest.raises(ParameterError, match="holds the data"):
        model.fit(tmp_path, out=tmp_path)


def test_repeated_rows_are_dropped_before_the_split(tmp_path):
    rows = [f"{word},{label}" for word, label in zip(*generated.words(60), strict=True)]
    (tmp_path / "words.csv").write_text("\n".join(["word,kind", *rows, *map(str.upper, rows)]))
    seen = []
    with pytest.warns(DataWarning):  # That the labels' spellings were merged.
        zoo.SequenceClassifier(steps=1, width=2).fit(tmp_path / "words.csv", callback=seen.append)
    assert "less 60 repeated rows" in seen[0].summary
    assert seen[0].summary.endswith("46 to train on, 5 to validate and 9 to test.")


@pytest.mark.parametrize("name", ["CNN", "SpatialTransformer", "CharRNN", "SequenceClassifier"])
def test_each_model_resumes_bit_for_bit(name, digits, tmp_path, monkeypatch):
    def fit(**options):
        data = digits if name in ("CNN", "SpatialTransformer") else None
        return getattr(zoo, name)(steps=6, width=2, batch_size=4).fit(data, **options)

    def interrupt(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(pictures, "png", lambda picture: b"")
    with pytest.raises(KeyboardInterrupt):
        fit(out=tmp_path, callback=interrupt)
    seen = []
    resumed = fit(out=tmp_path, resume=True, callback=seen.append)
    assert seen[0].step == 3
    np.testing.assert_equal(resumed.network_.state_dict(), fit().network_.state_dict())


def test_a_class_name_in_a_picture_is_no_formula():
    image = np.zeros((1, 4, 4, 1), np.uint8)
    assert pictures.captioned(image, [r"$\nonsense{$"], [False], "").startswith(b"\x89PNG")
