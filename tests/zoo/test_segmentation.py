"""FCN, and masks as people keep them."""

import shutil

import numpy as np
import pytest
from PIL import Image

from clearwood import debug, nn, zoo
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.zoo import fcn, training
from clearwood.zoo.readers.masks import IGNORED, read_masks
from clearwood.zoo.scenes import overlays, shapes
from clearwood.zoo.scenes.views import View

SCENES = shapes.scenes(150)
X, Y = np.stack([s.image for s in SCENES]), np.stack([s.mask for s in SCENES])
COLOURS = np.array([(0, 0, 0), (0, 0, 128), (0, 128, 0), (128, 0, 0)], np.uint8)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def write(folder, image="images/{}.png", mask="masks/{}.png", paint=lambda m: m, rows=range(6)):
    for row in rows:
        save(X[row], folder / image.format(row))
        save(paint(Y[row]), folder / mask.format(row))
    return [str(folder)]


def with_palette(mask, colours=COLOURS):
    picture = Image.fromarray(mask)
    picture.putpalette(colours.tobytes())
    return picture


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    settings = {"steps": 120, "width": 4, "batch_size": 4, "learning_rate": 0.01}
    data = {"x": X, "y": np.where(Y > 0, 7, 3)}
    return zoo.FCN(**settings, classes="ground, =shape").fit(data, out=tmp_path_factory.mktemp("f"))


def test_it_learns_where_the_shapes_are(model):
    assert model.metrics_["pixel_accuracy"] > 0.93 > 0.85 > model.metrics_["baseline"]
    assert model.metrics_["iou_=shape"] > 0.7
    assert Image.open(model.files_[-1]).format == "PNG"


def test_a_saved_model_gives_masks_of_each_images_own_size_in_the_users_labels(model, tmp_path):
    large = Image.fromarray(X[0]).resize((301, 200))
    turned = Image.Exif()
    turned[0x0112] = 6
    save(large.rotate(90, expand=True), tmp_path / "in/a/photo.jpg", exif=turned)
    save(X[1, :1, :7], tmp_path / "in/b/photo.png")
    (tmp_path / "in/broken.png").write_text("no image")
    with pytest.warns(DataWarning, match="broken.png"):
        output = zoo.load(model.files_[0]).apply(tmp_path / "in", out=tmp_path / "out")
    assert [mask.shape for mask in output.values["masks"]] == [(200, 301), (1, 7)]
    truth = np.asarray(Image.fromarray(Y[0]).resize((301, 200), Image.Resampling.NEAREST))
    written = np.asarray(Image.open(tmp_path / "out/predicted_masks/photo.png"))
    assert np.mean(written == np.where(truth > 0, 7, 3)) > 0.93
    assert Image.open(tmp_path / "out/overlays/photo.png").size == (301, 200)
    assert len(list(tmp_path.glob("out/predicted_masks/*"))) == 2
    assert ",'=shape," in output.text


@pytest.mark.parametrize("kind", [zoo.FCN, zoo.FasterRCNN])
def test_a_resumed_run_repeats_an_unbroken_one(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(shapes, "scenes", lambda count: SCENES[:9])
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(kind, "_write", lambda *_: None)

    def stop(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    settings = {"steps": 5, "width": 1, "batch_size": 2}
    with pytest.raises(KeyboardInterrupt):
        kind(**settings).fit(out=tmp_path, callback=stop)
    resumed, unbroken = kind(**settings).fit(out=tmp_path, resume=True), kind(**settings).fit()
    np.testing.assert_equal(resumed.network_.state_dict(), unbroken.network_.state_dict())


def test_iou_and_accuracy_are_those_worked_by_hand():
    truth, prediction = np.array([0, 0, 0, 1, 1, IGNORED]), np.array([0, 0, 1, 1, 3, 2])
    figures, each = fcn.scores(fcn.confusion(truth, prediction, 4))
    assert each == {0: 2 / 3, 1: 1 / 3, 3: 0}  # Class 2 is only on an ignored pixel.
    assert figures == pytest.approx({"pixel_accuracy": 3 / 5, "mean_iou": 1 / 3})


@pytest.mark.parametrize("factor", [2, 8])
def test_upsampling_starts_as_pillows_bilinear_enlargement(factor):
    image = np.random.default_rng(0).random((5, 6), np.float32)
    ours = fcn.upsampling(1, factor)(image[None, ..., None]).data[0, ..., 0]
    theirs = Image.fromarray(image).resize((6 * factor, 5 * factor), Image.Resampling.BILINEAR)
    inside = (slice(factor, -factor),) * 2
    np.testing.assert_allclose(ours[inside], np.asarray(theirs)[inside], atol=1e-6)


@pytest.mark.parametrize("stride", [32, 8, 2])
def test_the_whole_network_passes_the_gradient_check_on_an_odd_size(stride):
    nn.manual_seed(0)
    network = fcn.Network(2, 4, stride).astype(np.float64)
    images, masks = X[:2, :37, :45] / 255, np.where(Y[:2, :37, :45] == 2, IGNORED, Y[:2, :37, :45])

    def loss(value):
        weight.data = value
        return nn.cross_entropy(network(images), masks, ignore_index=IGNORED)

    for weight in (network.scorers[0].weight, network.enlarge.weight):
        network.zero_grad()
        loss(weight.data).backward()
        check = debug.check_gradient(lambda w: loss(w).item(), weight.grad, weight.data, n_checks=3)
        assert check.passed, str(check)


def test_a_view_moves_image_mask_and_box_alike():
    mask = np.zeros((40, 60), np.uint8)
    mask[10:20, 15:40] = 1
    generator = np.random.default_rng(0)
    for _ in range(30):
        view = View.draw((40, 60), (70, 100), True, generator)
        moved = view.of_mask(mask, IGNORED)
        rows, columns = np.nonzero(moved == 1)
        box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(view.of_boxes(np.array([[15, 10, 40, 20]]))[0], box, atol=0.51)
        image = view.of_image(255 * np.dstack([mask] * 3))[..., 0]
        assert image[moved == 1].mean() > 0 > image[moved == 0].mean()
        assert not image[moved == IGNORED].any()


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.png", "masks/{}.png"),
        ("road masks/Photos/{}.PNG", "road masks/Ground Truth/{}.png"),
        ("{}.png", "{}_mask.png"),
        ("test/images/{}.png", "test/masks/{}.png"),
        ("img/image_{}.png", "gt/mask_{}.tif"),
        ("train/{}.png", "trainannot/{}.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("JPEGImages/{}.png", "SegmentationClass/{}.png"),
        ("images/{}/frame.png", "labels/{}/frame.png"),
        ("images/{}.bmp", "masks/{}.bmp.png"),
        ("images/mask {}.png", "masks/mask {}.png"),
    ],
)
def test_usual_layouts_pair_each_image_with_its_mask(tmp_path, image, mask):
    folder = write(tmp_path / "set", image, mask)
    for sources in (folder, [shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")]):
        read = read_masks(sources, None, None)
        np.testing.assert_array_equal(read.images, X[:6])
        np.testing.assert_array_equal(read.masks, Y[:6])
        assert not read.skipped and set(read.splits) == {"train"}


def shuffled_palette(mask):
    order = np.random.default_rng(int(mask.sum())).permutation(4)
    return with_palette(np.argsort(order).astype(np.uint8)[mask], COLOURS[order])


@pytest.mark.parametrize(
    ("paint", "labels"),
    [
        (with_palette, "0 1 2 3"),
        (lambda mask: mask.astype(np.uint16), "0 1 2 3"),
        (lambda mask: np.dstack([mask] * 3), "0 1 2 3"),
        (lambda mask: mask * 85, "0 85 170 255"),
        (lambda mask: COLOURS[mask], "0 #000080 #008000 #800000"),
        (shuffled_palette, "0 #000080 #008000 #800000"),
    ],
)
def test_every_kind_of_mask_gives_the_same_classes_and_is_written_back_so(tmp_path, paint, labels):
    read = read_masks(write(tmp_path, paint=paint), None, None)
    np.testing.assert_array_equal(read.masks, Y[:6])
    assert read.labels == labels.split()
    for row in range(6):
        (tmp_path / f"masks/{row}.png").write_bytes(overlays.mask_file(Y[row], vars(read)))
    again = read_masks([str(tmp_path)], None, None)
    np.testing.assert_array_equal(again.masks, Y[:6])
    written = Image.open(tmp_path / "masks/0.png")
    if "#" in labels:
        np.testing.assert_array_equal(written.convert("RGB"), COLOURS[Y[0]])
    else:
        assert again.labels == read.labels


@pytest.mark.parametrize(
    ("values", "ignore", "labels"),
    [
        ((0, 255, 255, 255), None, "0 255"),
        ((0, 1, 2, 255), None, "0 1 2"),
        ((0, 7, 15, 255), None, "0 7 15"),
        ((0, 1, 2, 3), "#000000", "1 2 3"),
        ((0, 1, 2, 255), "none", "0 1 2 255"),
        ((0, 1, 2, -1), None, "0 1 2"),
        ((0, 1, 10, 11), "11, 0", "1 10"),
    ],
)
def test_which_labels_are_ignored(values, ignore, labels):
    masks = np.array(values)[Y[:6]]
    read = read_masks([{"x": X[:6], "y": masks}], None, ignore)
    assert read.labels == labels.split()
    counted = np.isin(masks.astype(str), read.labels)
    np.testing.assert_array_equal(np.array(read.masks) != IGNORED, counted)


@pytest.mark.parametrize("images", ["images", "photos"])
def test_folders_give_the_parts_even_where_names_repeat(tmp_path, images):
    for part in ("test", "train", "valid"):
        write(tmp_path, f"{part}/{images}/{{}}.png", f"{part}/masks/{{}}.png", rows=range(3))
    (tmp_path / "test/masks/0.png").unlink()
    save(X[3], tmp_path / f"train/{images}/3.png")  # These two have only their name in common.
    save(Y[4], tmp_path / "valid/masks/3.png")
    read = read_masks([str(tmp_path)], None, None)
    assert read.splits == ["test"] * 2 + ["train"] * 3 + ["validation"] * 3
    assert [line.removeprefix(f"{tmp_path}/") for line in read.skipped] == [
        f"test/{images}/0.png: it has no mask",
        f"train/{images}/3.png: it has no mask",
        "valid/masks/3.png: it has no image",
    ]


def test_bad_pairs_are_named_and_mixed_sizes_train(tmp_path):
    write(tmp_path, rows=range(9))
    (tmp_path / "masks/0.png").unlink()
    (tmp_path / "images/1.png").write_bytes(b"")
    save(Y[2, :9], tmp_path / "masks/2.png")
    (tmp_path / "masks/3.png").unlink()
    save(Y[3], tmp_path / "masks/3.jpg")
    save(X[4, :, :21], tmp_path / "images/4.png")
    save(Y[4, :, :21], tmp_path / "masks/4.png")
    reasons = r"(?s)0.png: it has no mask.*1.png: it is not an.*2.png: it is 96 × 9,.*3.jpg: JPEG"
    with pytest.warns(DataWarning, match=reasons):
        assert zoo.FCN(steps=2, width=1, ignore=3).fit(tmp_path).layout_["labels"] == list("012")


def test_the_run_says_which_colour_got_which_name(tmp_path):
    folder, seen = write(tmp_path, paint=lambda mask: COLOURS[mask]), []
    zoo.FCN(steps=1, width=1, ignore=0, classes="a,b,c").fit(folder, callback=seen.append)
    assert "(#000080 is a, #008000 is b, #800000 is c)" in seen[0].summary


def smoothed(mask):
    picture = Image.fromarray(255 * (mask > 0).astype(np.uint8))
    return np.asarray(picture.resize((130, 90)).resize((96, 64)))


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"x": X[:6]}, {}, "with masks were not found"),
        ({"x": X[:6], "y": np.arange(6)}, {}, r"must have shape \(6, 64, 96\)"),
        ({"x": X[:6], "y": Y[:6] / 2}, {}, "whole numbers"),
        ({"x": X[:6], "y": 0 * Y[:6]}, {}, "2 to 255 labels"),
        ({"x": X[:6], "y": [smoothed(mask) for mask in Y[:6]]}, {}, "without smoothing"),
        ({"x": X[:2], "y": Y[:2]}, {}, "3 or more images"),
        ({"x": X[:6], "y": Y[:6]}, {"ignore": "9"}, "No mask has the label '9'"),
        ({"x": X[:6], "y": Y[:6]}, {"classes": "a,b"}, "needs 4 different names"),
        ({"x": X[:6], "y": Y[:6]}, {"stride": 7}, "stride must be one of"),
        ({"x": X, "y": Y}, {"size": 4096}, "GiB"),
    ],
)
def test_a_mistake_is_named(data, settings, message):
    with pytest.raises((DataError, ParameterError), match=message):
        zoo.FCN(steps=1, width=1, **settings).fit(data)
