"""DiscoGAN (Kim et al. 2017): translation between two sets of images that come in no pairs.

Each set has a translator into the other, and a discriminator that knows its images. A translation
must pass as real, its features must match the real ones on average, and translating it back must
restore the original. Unlike in the paper, a translator does not squeeze an image through a short
code: it moves the image into the other set's frame and paints over it, so that minutes of training
keep the details. The reconstruction loss is absolute and has a fixed weight, and the
discriminators have no batch norm, which would hide a whole batch's colour.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import counted
from clearwood.errors import ParameterError
from clearwood.zoo.base import Array, Figures, Folder, Model, Output, Task, setting
from clearwood.zoo.common import generated, pictures
from clearwood.zoo.common.classifying import in_blocks
from clearwood.zoo.common.parts import parts_of_images
from clearwood.zoo.generative import adversarial, likeness
from clearwood.zoo.generative.adversarial import as_pixels, descend, doubling, halving, signed
from clearwood.zoo.readers import scenes
from clearwood.zoo.readers.pixels import fit_pixels

A, B = 0, 1
DIRECTIONS = ((A, B), (B, A))
_JUDGED = 256  # Images of each set.
_PLAIN_GROUND = 1.0  # The skewness of brightness, if shapes cover about a quarter of an image.


class Framer(nn.Module):
    """Learns to zoom, shift and slant images: a spatial transformer (Jaderberg et al. 2015).

    Convolutions can hardly move a shape. Without this, they cut off what is too large, and add
    strokes to what is too small.
    """

    def __init__(self, shape: list[int]) -> None:
        self.size = (shape[0], shape[1])
        self.for_all = nn.Parameter(np.zeros((2, 3), np.float32))
        self.for_each = nn.Sequential(
            nn.AdaptiveAvgPool2d(8),
            nn.Flatten(),
            nn.Linear(8 * 8 * shape[2], 32),
            nn.LeakyReLU(0.2),
            nn.Linear(32, 6, bias=False),
        )
        self.for_each[-1].weight.data[:] = 0  # So that training starts from a plain resizing.

    def forward(self, images: Any) -> nn.Tensor:
        # What lies beyond an image's edge is taken to be of the edge's usual colour.
        pixels = np.asarray(images)
        edge = np.concatenate([pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]], 1)
        backdrop = np.median(edge, axis=1)[:, np.newaxis, np.newaxis]
        # The factors act as learning rates: the frame must be found before paint hides the need.
        change = 3 * self.for_all + 0.2 * self.for_each(pixels - backdrop).reshape(-1, 2, 3)
        grid = nn.affine_grid(change + np.eye(2, 3), self.size)
        return nn.grid_sample(images - backdrop, grid) + backdrop


class Translator(nn.Module):
    """Frames an image as `shape`. An encoder and a decoder then give paint, and its opacity."""

    def __init__(self, shape: list[int], width: int, inverts: bool) -> None:
        sizes = adversarial.pyramid(shape)
        self.framer, self.inverts = Framer(shape), inverts
        self.painter = nn.Sequential(
            halving(shape[2], width, normed=False),
            halving(width, 2 * width, normed=True),
            nn.Conv2d(2 * width, 2 * width, 3, padding=1, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.ReLU(),
            doubling(2 * width, width, sizes[1]),
            doubling(width, shape[2] + 1, sizes[0], last=True),
        )
        self.painter[-1].bias.data[-1] = -1  # The first paint is thin.

    def forward(self, images: Any) -> nn.Tensor:
        images = self.framer(-images if self.inverts else images)
        layers = self.painter(images).tanh()
        paint, opacity = layers[..., :-1], (layers[..., -1:] + 1) * 0.5
        return opacity * (paint - images) + images


class Players(nn.Module):
    """For each set, the translator into it and its discriminator."""

    def __init__(self, shapes: list[list[int]], width: int, inverts: bool) -> None:
        self.into = nn.Sequential(*(Translator(shape, width, inverts) for shape in shapes))
        self.discriminators = nn.Sequential(
            *(adversarial.Discriminator(shape, width, normed=False) for shape in shapes)
        )


@dataclass(kw_only=True, eq=False)
class DiscoGAN(Model):
    """Translate between two sets of images, which need no pairs: --data A --data B."""

    size: int | None = setting(
        None, "The longer side. By default each set's own, up to 32.", at_least=8, at_most=128
    )
    width: int = setting(16, "The channels next to the image, in all networks.", at_least=1)
    batch_size: int = setting(16, "The images of each set in a step.", at_least=2)
    learning_rate: float = setting(0.002, "Of all networks, at the start.", above=0)
    reconstruction: float = setting(10.0, "The weight of the way there and back.", at_least=0)
    matching: float = setting(1.0, "The weight of feature matching.", at_least=0)
    augment: bool | None = setting(
        None, "Shift what a discriminator sees. By default, if its set has under 5,000 images."
    )
    mirror: bool | None = setting(None, "Mirror half the images. By default, if all are in colour.")
    invert: bool | None = setting(
        None,
        "Start from the negative. By default, for light on dark and dark on light.",
    )
    to: str = setting("b", "The set to translate into: a or b.", choices=("a", "b"), applies=True)

    _validate_every = 100

    def _read(self, data: list[Any], **reading: Any) -> Task:
        if len(data) not in (0, 2):
            raise ParameterError(
                f"discogan needs two sets of images, not {len(data)}: --data A --data B, or in "
                "Python fit([A, B]). Each is a folder, a zip or an .npz file."
            )
        sets = [
            adversarial.read_set([source], self.size, f"Set {name}")
            for source, name in zip(data or generated.coloured_digits(2000), "AB", strict=True)
        ]
        n_channels = [each.pixels.shape[3] for each in sets]
        pixels = [fit_pixels(each.pixels, each.pixels.shape[1:3], max(n_channels)) for each in sets]
        joins = bool(data) and self._joins_copies
        parts = [parts_of_images(each.pixels, each.splits, joins)[0] for each in sets]
        self._train, self._validation, self._held_out = (
            [pixels[side][parts[side][part]] for side in (A, B)] for part in range(3)
        )
        # A mirror in training is wrong for the generated digits, as for all writing.
        self._mirrors = bool(data) and min(n_channels) == 3 if self.mirror is None else self.mirror
        source = "Training on" if data else "No data was given, so these are generated digits:"
        summary = "{} {} (A) and {} (B).".format(source, *map(adversarial.described, self._train))
        if self._mirrors and self.mirror is None:
            summary += " Half are mirrored: if left and right matter, set mirror=false."
        inverts = _are_negatives(self._train) if self.invert is None else self.invert
        if inverts and self.invert is None:
            summary += " Light and dark are swapped between them: if not, set invert=false."
        layout = {"shapes": [list(each.shape[1:]) for each in pixels], "inverts": inverts}
        epoch = max(map(len, self._train)) / self.batch_size
        skipped = [line for each in sets for line in each.skipped]
        return Task(summary, layout, epoch, 1500 if data else 600, pixels, skipped)

    def _build(self) -> nn.Module:
        return Players(self.layout_["shapes"], self.width, self.layout_["inverts"])

    def _start(self, steps: int) -> dict[str, Any]:
        self._optimizers = {
            "translators": adversarial.adam(self.network_.into, self.learning_rate, steps),
            "discriminators": adversarial.adam(
                self.network_.discriminators, self.learning_rate, steps
            ),
        }
        return {**self._optimizers}

    def _step(self, step: int, generator: Generator) -> Figures:
        into, discriminators = self.network_.into, self.network_.discriminators
        loss = nn.binary_cross_entropy_with_logits

        def judge(side: int, images: nn.Tensor) -> Any:
            is_few = len(self._train[side]) < adversarial.FEW_IMAGES
            shifts = is_few if self.augment is None else self.augment
            seen = adversarial.shifted(images, generator) if shifts else images
            return discriminators[side](seen)

        # Each set is drawn from on its own: two sets of one length must not pair up by accident.
        real = [
            nn.Tensor(signed(generator.choice(images, self.batch_size), self._mirrors))
            for images in self._train
        ]
        fake = [into[A](real[B]), into[B](real[A])]

        discriminators.requires_grad_(True)
        on_real = [judge(side, real[side]) for side in (A, B)]
        mistaken: Any = sum(
            loss(on_real[side][0], 0.9) + loss(judge(side, fake[side].detach())[0], 0)
            for side in (A, B)
        )
        descend(self._optimizers["discriminators"], mistaken)

        discriminators.requires_grad_(False)
        found_out: Any = 0
        unmatched: Any = 0
        lost: Any = 0
        for source, target in DIRECTIONS:
            verdict, features = judge(target, fake[target])
            found_out += loss(verdict, 1)
            for ours, theirs in zip(features, on_real[target][1], strict=True):
                unmatched += nn.mse_loss(ours.mean(0), theirs.data.mean(0))
            lost += nn.l1_loss(into[source](fake[target]), real[source])
        total = found_out + self.matching * unmatched + self.reconstruction * lost
        descend(self._optimizers["translators"], total)
        return {
            "translator_loss": found_out.item() / 2,
            "discriminator_loss": mistaken.item() / 2,
            "matching_loss": unmatched.item() / 2,
            "reconstruction": lost.item() / 4,  # Of one direction, with white as 1.
        }

    def _translated(self, pixels: Array, target: int) -> Array:
        return in_blocks(lambda part: as_pixels(self.network_.into[target](signed(part))), pixels)

    def _round_trip(self, pixels: Array, source: int, target: int) -> list[Array]:
        there = self._translated(pixels, target)
        return [pixels, there, self._translated(there, source)]

    def _scores(self, sets: list[Array], generator: Generator) -> Figures:
        """Means over both directions."""
        sets = [images[generator.permutation(len(images))[:_JUDGED]] for images in sets]
        rows = []
        for source, target in DIRECTIONS:
            start, there, back = self._round_trip(sets[source], source, target)
            resized = fit_pixels(start, there.shape[1:3], there.shape[3])
            distances = [likeness.distance(each, sets[target]) for each in (there, resized)]
            rows.append([np.abs(signed(back) - signed(start)).mean() / 2, *distances])
        return dict(zip(("reconstruction", "distance", "baseline"), np.mean(rows, 0), strict=True))

    def _validate(self, generator: Generator) -> Figures:
        figures = self._scores(self._validation, generator)
        del figures["baseline"]
        return figures

    def _test(self, generator: Generator) -> Figures:
        return self._scores(self._held_out, generator)

    def _draw(self, folder: Folder, generator: Generator) -> None:
        for (source, target), name in zip(DIRECTIONS, ("a-b-a", "b-a-b"), strict=True):
            images = generator.permutation(self._held_out[source])[:12]
            folder.write(f"{name}.png", _in_rows(self._round_trip(images, source, target)))

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        source, target = (A, B) if self.to == "b" else (B, A)
        height, width, n_channels = self.layout_["shapes"][source]
        skipped: list[str] = []
        found = [
            (name, stem, fit_pixels(image[np.newaxis], (height, width), n_channels)[0])
            for name, stem, image in scenes.each_image(inputs, skipped)
        ]
        names, stems, originals = map(np.array, zip(*found, strict=True))
        images = self._translated(originals, target)
        if folder:
            shown = _in_rows(self._round_trip(originals[:12], source, target))
            folder.write("translated.png", shown)
            for stem, image in zip(stems, images, strict=True):
                folder.write(f"translated/{stem}.png", pictures.png(image))
        text = f"Translated {counted(len(images), 'image')} into set {self.to.upper()}."
        advice = "" if folder else " To save the result, add --out FOLDER."
        return Output({"input": names, "images": images}, f"{text}{advice}\n", skipped=skipped)


def _are_negatives(sets: list[Array]) -> bool:
    """Whether one set has light shapes on a dark ground, and the other dark shapes on a light one.

    Training does not find that out: it paints over the shapes, and makes up new ones.
    """
    skews = []
    for images in sets:
        brightness = images[:: len(images) // _JUDGED + 1].mean(axis=3)
        centred = brightness - brightness.mean()
        skews.append(np.mean(centred**3) / max(centred.std(), 1) ** 3)
    return bool(min(skews) < -_PLAIN_GROUND and max(skews) > _PLAIN_GROUND)


def _in_rows(rows: list[Array]) -> bytes:
    """A row for each batch of images, all at the largest one's size."""
    shape = max((row.shape for row in rows), key=np.prod)
    images = np.concatenate([fit_pixels(row, shape[1:3], shape[3]) for row in rows])
    return pictures.png(pictures.sheet(images, shape[0]))
