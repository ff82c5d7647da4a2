"""The long runs of docs/zoo-generative.md, and their judges. It is not one of the default suites.

`python -m benchmarks.generative [RUN]...` trains what `out/` lacks, and judges it.
"""

import csv
import io
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, report
from clearwood import zoo
from clearwood.zoo.common.parts import parts_of_images
from clearwood.zoo.generative import likeness
from clearwood.zoo.readers.images import read_images

OUT = Path("out")
MNIST, USPS = DATA / "images/mnist.npz", DATA / "images/usps.npz"
FACES = DATA / "images/anime_faces_64.zip"
HAIR = ("blue", "red")
# Rows and columns at 32 pixels, where nearly every portrait has hair, and nose and cheeks.
CROWN, FACE = np.s_[:, :6, 6:26], np.s_[:, 20:26, 13:20]


def trained(model, data, name):
    """The model in that folder of `out`. A run that was stopped goes on."""
    folder = OUT / name
    if not (folder / "model.cw").exists():
        model.fit(data, out=folder, resume=(folder / "checkpoint.cw").exists())
    return zoo.load(folder)


def reader(path):
    """A classifier that has seen this set of digits alone."""
    return trained(zoo.CNN(steps={MNIST: 3000, USPS: 1000}[path]), path, f"cnn-{path.stem}")


def digits() -> None:
    model = trained(zoo.DCGAN(steps=7000), MNIST, "dcgan-mnist")
    model.count = 10_000
    read = reader(MNIST).apply(model.apply().values["images"]).values
    real = reader(MNIST).apply(np.load(MNIST)["x_test"]).values
    shares = np.bincount(read["prediction"].astype(int), minlength=10) / model.count
    sure, of_real = (np.mean(each["probability"] >= 0.9) for each in (read, real))
    report("Samples that the cnn is 90% sure of", sure, at_least=0.7, detail=f"real: {of_real}")
    report("Share of the rarest digit", shares.min(), at_least=0.04, detail=str(shares))


def hair_tags() -> dict[str, str]:
    """Each face's file, with the colour that tags.csv gives its hair."""
    with zipfile.ZipFile(FACES) as archive:
        rows = csv.DictReader(io.TextIOWrapper(archive.open("tags.csv"), "utf-8"))
        return {row["file"]: row["hair"] for row in rows}


def faces() -> None:
    model = trained(zoo.DCGAN(steps=6000), FACES, "dcgan-faces")
    for name in ("variety", "novelty"):
        report(f"Faces: {name}, where real ones have 1", model.metrics_[name])
    model.count = 2000
    samples, images = model.apply().values["images"], read_images([str(FACES)], 32)
    real, rows = images.pixels, np.arange(model.count)
    # Pixels shuffled among the images have the right colour in each place, and form no face.
    shuffled = np.random.default_rng(0).permuted(real[rows], axis=0)
    for measure in (likeness.patch_distance, likeness.distance):
        ours, best, worst = (measure(x, real[2000:]) for x in (samples, real[rows], shuffled))
        detail = f"real: {best:.3}, shuffled pixels: {worst:.3}"
        report(f"Faces: {measure.__name__}", ours, detail=detail)
    seen = np.concatenate([real, real[:, :, ::-1]])
    places, gaps = likeness.nearest(samples, seen)
    among_real = likeness.nearest(real[rows], seen, rows)[1]
    report(
        "Faces: least gap to the training set", gaps.min(), detail=f"real: {among_real.min():.3}"
    )
    tags = {Path(file).name: colour for file, colour in hair_tags().items()}
    shares = Counter(tags[Path(name).name] for name in images.names[places % len(real)])
    report("Faces: hair colours of the nearest training images", len(shares), detail=str(shares))


def usps() -> None:
    model = trained(zoo.DiscoGAN(steps=1500), [MNIST, USPS], "discogan-usps")
    for model.to, source, target in (("b", MNIST, USPS), ("a", USPS, MNIST)):
        images, labels = (np.load(source)[name] for name in ("x_test", "y_test"))
        translated, resized = (
            reader(target).apply({"x": each, "y": labels}).metrics["accuracy"]
            for each in (model.apply(images).values["images"], images)
        )
        work = f"{source.stem} read as {target.stem}"
        report(work, translated, at_least=0.8)
        report(f"{work}, less resized", translated - resized, at_least=0, detail=f"{resized}")


def hair_folders() -> list[Path]:
    """A folder of the faces that tags.csv gives each hair colour."""
    folders = {colour: OUT / "hair" / colour for colour in HAIR}
    with zipfile.ZipFile(FACES) as archive:
        for file, colour in hair_tags().items():
            if colour in folders:
                archive.extract(file, folders[colour])
    return list(folders.values())


def hair() -> None:
    folders = hair_folders()
    model = trained(zoo.DiscoGAN(steps=1500), folders, "discogan-hair")
    sets = [read_images([str(folder)], 32) for folder in folders]
    parts = [parts_of_images(each.pixels, each.splits, joins_copies=True)[0] for each in sets]
    colours = [
        each.pixels[train][CROWN].mean(axis=(0, 1, 2))
        for each, (train, _, _) in zip(sets, parts, strict=True)
    ]
    for model.to, source in (("b", 0), ("a", 1)):
        before = sets[source].pixels[parts[source][2]]
        after = model.apply(before).values["images"]
        work = f"{len(before)} {HAIR[source]} to {HAIR[1 - source]}"
        was, now = (
            np.linalg.norm(each[CROWN].mean(axis=(1, 2))[:, None] - colours, axis=2).argmin(axis=1)
            != source
            for each in (before, after)
        )
        report(f"{work}: hair nearer the new colour", now.mean(), detail=f"before: {was.mean():.3}")
        change = np.abs(after.astype(int) - before)
        detail = f"hair: {change[CROWN].mean():.3}"
        report(f"{work}: change of the face, of 255", change[FACE].mean(), detail=detail)
        own = likeness.nearest(after[FACE], before[FACE])[0] == np.arange(len(before))
        report(f"{work}: face nearest to its own original", own.mean())


def shadowed(digits):
    """Yellow digits, without and with a blue shadow that falls two pixels down and to the right."""
    ink = digits[..., np.newaxis] / 255
    shadow = np.roll(ink, (2, 2), axis=(1, 2)) * (1 - ink)
    plain = ink * [255, 220, 60]
    return [np.rint(each).astype(np.uint8) for each in (plain, plain + shadow * [40, 110, 255])]


def shadows() -> None:
    """Both sets are light on black, so nothing is inverted. No digit is in both."""
    train, fresh = (np.load(MNIST)[name] for name in ("x_train", "x_test"))
    sets = [shadowed(train[:6000])[0], shadowed(train[6000:12_000])[1]]
    model = trained(zoo.DiscoGAN(steps=1500, mirror=False), sets, "discogan-shadows")
    pairs = shadowed(fresh[:2000])
    for model.to, (before, truth) in (("b", pairs), ("a", pairs[::-1])):
        after = model.apply(before).values["images"]
        now, was = (np.abs(each.astype(int) - truth).mean() for each in (after, before))
        report(f"Shadows, to {model.to}: error of a pixel, of 255", now, detail=f"before: {was:.3}")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (digits, faces, usps, hair, shadows)}
    for name in sys.argv[1:] or runs:
        runs[name]()
