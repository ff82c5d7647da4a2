"""The zoo's runs on a pretrained ResNet-18. It is not one of the default suites.

`python -m benchmarks.pretrained [RUN]...` prints each run's test figures and CPU seconds.
"""

import sys
import tempfile
import time
import warnings
import zipfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, report
from clearwood import zoo
from clearwood.zoo.readers.images import read_images
from clearwood.zoo.readers.scenes import resized
from clearwood.zoo.readers.voc import read_voc

PETS, BCCD = DATA / "images/cats_dogs_64.zip", DATA / "images/bccd_voc.zip"
N_DRAWS = 5


def scored(work, model, data, score):
    start = time.process_time()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(data)
    others = ", ".join(f"{name} {value:.3}" for name, value in model.metrics_.items())
    seconds = time.process_time() - start
    detail = f"± {model.margins_[score]:.2}, {model.steps_} steps, {seconds:.0f} CPU s; {others}"
    report(work, model.metrics_[score], detail=detail)
    for each in caught:
        print(f"  {each.message}")
    return model.metrics_


def draw(images, labels, splits, count, seed):
    """So many training images of each class, and the whole test part."""
    generator, test = np.random.default_rng(seed), splits == "test"
    pools = (np.flatnonzero(~test & (labels == label)) for label in np.unique(labels))
    rows = np.concatenate([generator.choice(pool, count, replace=False) for pool in pools])
    parts = {"x_train": images[rows], "y_train": labels[rows]}
    return parts | {"x_test": images[test], "y_test": labels[test]}


def draws(work, labelled, count):
    runs = []
    for seed in range(N_DRAWS):
        model, data = zoo.CNN(pretrained="resnet18"), draw(*labelled, count, seed)
        runs.append(scored(f"{work}, draw {seed}", model, data, "accuracy"))
    for name in ("accuracy", "confidence"):
        report(f"{work}: mean {name}", np.mean([run[name] for run in runs]))


def pets():
    images = read_images([str(PETS)], labelled=True)
    return images.pixels, images.labels, images.splits


def few_pets():
    draws("100 cats and dogs", pets(), 50)


def few_pets_from_scratch():
    scored("100 cats and dogs, draw 0, from scratch", zoo.CNN(), draw(*pets(), 50, 0), "accuracy")


def all_pets():
    scored("2,000 cats and dogs", zoo.CNN(pretrained="resnet18"), PETS, "accuracy")


def cells():
    """BCCD's boxes, each stretched to 64 × 64. The test part has as many of each kind."""
    read, crops = read_voc([str(BCCD)], 640), []
    for image, objects, split in zip(read.images, read.objects, read.splits, strict=True):
        for box, label in zip(objects.boxes.astype(int), objects.labels, strict=True):
            crop = image[box[1] : box[3], box[0] : box[2]]
            crops.append((resized(crop, (64, 64)), label, split))
    images, labels, splits = map(np.array, zip(*crops, strict=True))
    tested = [np.flatnonzero((splits == "test") & (labels == kind)) for kind in range(3)]
    generator, count = np.random.default_rng(0), min(map(len, tested))
    kept = [generator.choice(rows, count, replace=False) for rows in tested]
    rows = np.concatenate([np.flatnonzero(splits != "test"), *kept])
    labelled = images[rows], labels[rows], splits[rows]
    draws(f"99 cells, {3 * count} to test", labelled, 33)
    scored("99 cells, draw 0, from scratch", zoo.CNN(size=32), draw(*labelled, 33, 0), "accuracy")


def roads():
    model = zoo.FCN(pretrained="resnet18", steps=1500, ignore="11")
    scored("CamVid", model, DATA / "images/camvid_96x128.npz", "mean_iou")


def few_slides(folder):
    """30 images of BCCD's training part, of which 3 will validate, and its test part."""
    with zipfile.ZipFile(BCCD) as archive:
        files = {Path(name).name: name for name in archive.namelist()}
        train, test = (archive.read(files[f"{x}.txt"]).decode().split() for x in ("train", "test"))
        drawn = np.random.default_rng(0).choice(train, 30, replace=False)
        for part, stems in (("train", drawn), ("test", test)):
            (folder / part).mkdir()
            for name in (f"{stem}.{suffix}" for stem in stems for suffix in ("jpg", "xml")):
                (folder / part / name).write_bytes(archive.read(files[name]))
    return folder


def boxes():
    with tempfile.TemporaryDirectory() as folder:
        data = few_slides(Path(folder))
        for steps, pretrained in product((300, 1000), ("resnet18", None)):
            model = zoo.FasterRCNN(pretrained=pretrained, steps=steps)
            scored(f"30 images of BCCD, {pretrained=}", model, data, "mean_average_precision")


if __name__ == "__main__":
    every = (few_pets, few_pets_from_scratch, all_pets, cells, roads, boxes)
    runs = {run.__name__: run for run in every}
    for name in sys.argv[1:] or runs:
        runs[name]()
