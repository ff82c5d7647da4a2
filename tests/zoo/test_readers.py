import gzip
import io
import shutil
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.zoo.common.classifying import Parts
from clearwood.zoo.readers import files, texts
from clearwood.zoo.readers.images import read_images

X = np.random.default_rng(0).integers(256, size=(12, 6, 6), dtype=np.uint8)
Y = np.arange(12) % 3


def save(path, pixels=X[0], **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return str(path)


def idx(array):
    return struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"X_train": X / 255, "Y_train": Y.astype(float)},
        {"images": X / 127.5 - 1, "labels": np.eye(3)[Y], "label_names": np.arange(3)},
        {"train_images": X[:, None].astype(np.int64), "train_labels": Y[:, None]},
        {"trainX": X.reshape(12, 36), "trainY": Y.astype("S")},
        {"data": X[..., None].repeat(3, axis=3), "target": Y.astype(str)},
    ],
)
def test_arrays_in_their_usual_forms_give_the_same_images(tmp_path, arrays):
    np.savez(tmp_path / "set.npz", **arrays)
    for source in (str(tmp_path / "set.npz"), arrays):
        images = read_images([source], labelled=True)
        np.testing.assert_array_equal(images.pixels, X[..., None])
        assert images.labels.tolist() == list("012") * 4


def test_a_dark_test_part_is_scaled_as_the_training_part_is():
    images = read_images([{"x_train": X.astype(float), "x_test": np.ones((1, 6, 6))}])
    assert (images.splits[-1], images.pixels[-1].max()) == ("test", 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": X, "arr_1": Y}, "not found among the arrays .'arr_0', 'arr_1'"),
        ({"x": X}, "with labels were not found"),
        ({"x": X, "images": X, "y": Y}, "mean the same part"),
        ({"x": X, "y": Y[1:]}, "12 images need one label each"),
        ({"x": X, "y": Y / 2}, "fractions"),
        ({"x": X * 3.0, "y": Y}, "Rescale"),
        ({"x": X * np.nan, "y": Y}, "from nan"),
        ({"x": X[:, 0, :5], "y": Y}, r"These have \(12, 5\)"),
        ({"x": X, "y": Y.astype(object)}, "not Python objects"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(DataError, match=message):
        read_images([str(tmp_path / "set.npz")], labelled=True)


def test_idx_files_are_found_by_their_folder_their_zip_or_one_of_them(tmp_path):
    folder, labels = tmp_path / "raw", Y.astype(np.uint8)
    folder.mkdir()
    (folder / "train-images-idx3-ubyte").write_bytes(idx(X[:9]))
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X[:9])))
    (folder / "train-labels.idx1-ubyte").write_bytes(idx(labels[:9]))
    (folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X[9:])))
    (folder / "t10k-labels-idx1-ubyte").write_bytes(idx(labels[9:]))
    packed = shutil.make_archive(tmp_path / "mnist", "zip", tmp_path, "raw")
    for source in (folder, packed, folder / "train-images-idx3-ubyte"):
        images = read_images([str(source)], labelled=True)
        np.testing.assert_array_equal(images.pixels[..., 0], X)
        assert images.splits.tolist() == ["train"] * 9 + ["test"] * 3
        assert images.labels.tolist() == list("012") * 4
    (folder / "t10k-labels-idx1-ubyte").write_bytes(idx(labels[9:])[:-1])
    with pytest.raises(DataError, match="t10k-labels-idx1-ubyte is damaged"):
        read_images([str(folder)])


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("cat dog", "train:cat train:dog"),
        ("a/b/cat a/b/dog/puppies", "train:cat train:dog"),
        ("x/Test/cat x/Train/cat x/valid/dog", "test:cat train:cat validation:dog"),
        ("test_set/test_set/cat training_set/training_set/cat", "test:cat train:cat"),
        ("bus train", "train:bus train:train"),
        ("negative_test positive_test", "train:negative_test train:positive_test"),
        ("test train/cat train/dog", "train:cat train:dog"),
        ("cafe\u0301 猫", "train:café train:猫"),
    ],
)
def test_folders_give_the_split_and_the_class(tmp_path, folders, expected):
    for folder in folders.split():
        save(tmp_path / "set" / folder / "1.png")
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "set")
    for source in (str(tmp_path / "set"), packed):
        images = read_images([source], labelled=True)
        assert list(map("{}:{}".format, images.splits, images.labels)) == expected.split()


def test_several_folders_can_be_the_splits_or_the_classes(tmp_path):
    for folder in ("train/cat", "train/dog", "test/cat"):
        save(tmp_path / folder / "1.png")

    def read(*names):
        images = read_images([str(tmp_path / name) for name in names], labelled=True)
        return list(map("{}:{}".format, images.splits, images.labels))

    assert read("train", "test") == ["train:cat", "train:dog", "test:cat"]
    assert read("train/cat", "train/dog") == ["train:cat", "train:dog"]


def test_an_image_is_read_as_a_viewer_shows_it(tmp_path):
    upright = np.zeros((8, 12), np.uint8)
    upright[:, 8:], upright[:2, :4] = 255, 102
    grey = Image.fromarray(upright)
    ink = Image.merge("LA", [Image.new("L", grey.size), Image.fromarray(255 - upright)])
    turned = Image.Exif()
    turned[0x0112] = 6
    save(tmp_path / "grey.png", grey)
    save(tmp_path / "colour.BMP", grey.convert("RGB"))
    save(tmp_path / "alpha.png", ink.convert("RGBA"))
    save(tmp_path / "grey alpha.png", ink)
    save(
        tmp_path / "palette.gif",
        np.where(upright == 255, 7, upright).astype(np.uint8),
        transparency=7,
        optimize=False,
    )
    save(tmp_path / "deep.png", upright.astype(np.uint16) * 257)
    save(tmp_path / "float.tif", upright / np.float32(255))
    save(tmp_path / "print.tif", grey.convert("CMYK"))
    save(
        tmp_path / "phone.jpg", grey.transpose(Image.Transpose.ROTATE_90), exif=turned, quality=100
    )
    images = read_images([str(tmp_path)])
    assert images.pixels.shape == (9, 8, 12, 1)
    for name, image in zip(images.names, images.pixels, strict=True):
        np.testing.assert_allclose(image[..., 0], upright, atol=2, err_msg=name)


def test_mixed_sizes_become_one_and_large_images_are_shrunk(tmp_path):
    for index, shape in enumerate([(10, 40, 3), (40, 10, 3), (300, 200, 3)]):
        save(tmp_path / f"{index}.png", np.full(shape, (9, 99, 199), np.uint8))
    images = read_images([str(tmp_path)])
    assert images.pixels.shape == (3, 20, 20, 3)
    assert (images.pixels == (9, 99, 199)).all()
    assert read_images([str(tmp_path / "2.png")]).pixels.shape == (1, 64, 43, 3)
    assert (read_images([str(tmp_path)], (5, 7), n_channels=1).pixels == 83).all()


def test_stray_and_unreadable_files_are_skipped_and_listed(tmp_path):
    whole = io.BytesIO()
    Image.fromarray(X.reshape(18, 24)).save(whole, "jpeg")
    content = {
        "cat/1.jpg": whole.getvalue(),
        "dog\\1.jpg": whole.getvalue(),
        "cat/cut.jpg": whole.getvalue()[:-90],
        "cat/empty.png": b"",
        "cat/huge.ppm": b"P5 12000 12000 255 ",
        "cat/\x1b[31m.txt": b"",
        "cover.jpg": whole.getvalue(),
        "__MACOSX/cat/._1.jpg": b"",
        "cat/Thumbs.db": b"",
    }
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    images = read_images([str(tmp_path / "set.zip")], labelled=True)
    assert images.labels.tolist() == ["cat", "dog"]
    assert [line.partition("set.zip/")[2][:30] for line in images.skipped] == [
        "cat/\\x1b[31m.txt: not a known ",
        "cat/cut.jpg: it cannot be read",
        "cat/empty.png: it is not an im",
        "cat/huge.ppm: it has over 89,4",
        "cover.jpg: it is not in the fo",
    ]


def test_a_zip_whose_names_may_be_garbled_says_so(tmp_path):
    path = tmp_path / "pets.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("狗", "cat"):
            archive.write(save(tmp_path / "one.png"), f"{name}/one.png")
    assert read_images([str(path)]).labels.tolist() == ["cat", "狗"]
    path.write_bytes(path.read_bytes().replace(b"cat/", "猫/".encode()))  # Without the flag.
    with pytest.warns(DataWarning, match="may be garbled. If so, unpack it"):
        read_images([str(path)])


def test_linked_folders_are_read_once(tmp_path):
    save(tmp_path / "elsewhere/1.png")
    save(tmp_path / "set/cat/1.png")
    (tmp_path / "set/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/cat/again").symlink_to(tmp_path / "set")
    assert read_images([str(tmp_path / "set")]).labels.tolist() == ["cat", "dog"]


def test_sets_that_cannot_be_used_are_refused_with_the_way_out(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="It is empty"):
        read_images([str(tmp_path)])
    save(tmp_path / "1.png")
    with pytest.raises(DataError, match="Put each class's images in a folder"):
        read_images([str(tmp_path)], labelled=True)
    with pytest.raises(DataError, match="GiB of memory"):
        read_images([str(tmp_path)], size=100_000)
    for name, message in (("a.zip", "no zip file"), ("a.npz", "numpy.savez")):
        (tmp_path / name).write_text("<html>")
        with pytest.raises(DataError, match=message):
            read_images([str(tmp_path / name)])
    with pytest.raises(ParameterError, match="one dict"):
        read_images([X, Y])
    np.savez_compressed(tmp_path / "big.npz", x=np.zeros((100, 6, 6)))
    monkeypatch.setattr(files, "MAX_BYTES", 20_000)
    with pytest.raises(DataError, match="the limit is"):
        read_images([str(tmp_path / "big.npz")])


def test_parts_never_overlap_and_a_users_own_are_kept():
    labels = np.array(["10", "9", "Cat"] * 40)
    held = Parts.of(labels)
    assert held.classes == ["Cat", "9", "10"]
    assert sorted([*held.train, *held.validation, *held.test]) == list(range(120))
    assert np.bincount(held.labels[held.test]).tolist() == [6, 6, 6]
    splits = np.repeat(["train", "test"], [90, 30])
    labels[-1] = "cat"
    given = Parts.of(labels, splits)
    assert given.test.tolist() == list(range(90, 120))
    assert given.labels[-1] == 0
    labels[-1] = "dog"
    with pytest.raises(DataError, match="no class 'dog'"):
        Parts.of(labels, splits)
    with pytest.warns(DataWarning, match="only one example: 'dog'"):
        Parts.of(labels)
    with pytest.raises(DataError, match="two or more classes"):
        Parts.of(np.array(["cat"] * 20))


def test_text_is_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "poem.txt"
    for content in ("é\nb\n", "\ufeffé\r\nb\r\n", "e\u0301\rb\r"):
        path.write_bytes(content.encode())
        assert texts.read_texts([path]) == ({str(path): "é\nb\n"}, [])
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        path.write_bytes("a\né".encode(encoding))
        assert texts.read_texts([path], encoding)[0] == {str(path): "a\né"}
        with pytest.raises(DataError, match="--encoding"):
            texts.read_texts([path])


def test_a_folder_gives_its_texts_within_a_limit(tmp_path, monkeypatch):
    for name in ("b.txt", "a.TXT", "c.pdf"):
        (tmp_path / name).write_text(name)
    found, skipped = texts.read_texts([tmp_path])
    assert (list(found.values()), len(skipped)) == (["a.TXT", "b.txt"], 1)
    monkeypatch.setattr(texts, "MAX_TEXT_BYTES", 9)
    with pytest.raises(DataError, match="over the limit"):
        texts.read_texts([tmp_path])


def test_characters_outside_the_alphabet_get_no_code():
    assert texts.encode("猫ab😀d\0", "bd猫").tolist() == [2, -1, 0, -1, 1, -1]


@pytest.mark.parametrize(
    "content",
    [
        "name,kind\nNull,a\nNA,b\n0110,a\n",
        "kind;name\r\na; Null\r\nb;NA\r\na;0110\r\n",
        ",name,kind\n0,Null,a\n1,NA,b\n2,0110,a\n",
    ],
)
def test_sequences_stay_as_typed_in_whichever_column(tmp_path, content):
    (tmp_path / "names.csv").write_text(content)
    found = texts.read_sequences(tmp_path / "names.csv", None, None)
    assert found == (["Null", "NA", "0110"], ["a", "b", "a"], "name", "kind")


def test_more_columns_must_be_named_and_gaps_are_listed(tmp_path):
    path = tmp_path / "names.csv"
    path.write_text("name,town,kind\nAda,Rome,1\n,Oslo,0\nBo,Rome,\nCy,Oslo,0\n")
    with pytest.raises(DataError, match="--set column=NAME --set target=NAME"):
        texts.read_sequences(path, None, "kind")
    with pytest.warns(DataWarning, match="2 rows without 'name' or 'kind': lines 3, 4"):
        assert texts.read_sequences(path, "Name", "kind")[:2] == (["Ada", "Cy"], ["1", "0"])
    path.write_text("name,kind\nAda,\nBo,\n")
    with pytest.raises(DataError, match="only 'name' can be either"):
        texts.read_sequences(path, None, None)
