"""A deep convolutional GAN (Radford, Metz and Chintala 2016).

A generator turns noise into images. A discriminator learns to tell them from real ones, and the
generator learns from its gradient. Unlike in the paper, the networks are narrow, the learning rate
starts higher and falls to 0, real images are labelled 0.9 (Salimans et al. 2016, section 3.4), and
the discriminator sees a small set shifted about.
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
from clearwood.zoo.common.symptoms import Symptom, symptom
from clearwood.zoo.generative import adversarial, likeness
from clearwood.zoo.generative.adversarial import as_pixels, channels, descend, doubling

COLLAPSED_VARIETY, WINNING_ACCURACY, HOPELESS_LOSS = 0.5, 0.99, 4.0
_JUDGED = 512  # Samples, and real images to compare them with.


class Players(nn.Module):
    """The generator, and the discriminator, whose stages are the generator's in reverse."""

    def __init__(self, shape: list[int], latent: int, width: int) -> None:
        sizes = adversarial.pyramid(shape)
        top = len(sizes) - 1
        start = (*sizes[top], channels(width, top))
        self.generator = nn.Sequential(
            nn.Linear(latent, int(np.prod(start)), bias=False),
            lambda features: features.reshape(-1, *start),
            nn.BatchNorm2d(start[2]),
            nn.ReLU(),
            *(
                doubling(channels(width, level + 1), channels(width, level), sizes[level])
                for level in range(top - 1, 0, -1)
            ),
            doubling(width, shape[2], sizes[0], last=True),
            nn.Tanh(),
        )
        self.discriminator = adversarial.Discriminator(shape, width, normed=True)


@dataclass(kw_only=True, eq=False)
class DCGAN(Model):
    """Draw new images like those of an .npz file, IDX files, a folder or a zip."""

    size: int | None = setting(
        None, "The longer side. By default the images', up to 32.", at_least=8, at_most=128
    )
    width: int = setting(32, "The channels next to the image, in both networks.", at_least=1)
    latent: int = setting(64, "The random numbers that an image is made from.", at_least=1)
    batch_size: int = setting(32, "The real images in a step, and the generated.", at_least=2)
    learning_rate: float = setting(0.001, "The generator's, at the start.", above=0)
    discriminator_rate: float = setting(0.001, "The discriminator's, at the start.", above=0)
    augment: bool | None = setting(
        None, "Shift what the discriminator sees. By default, if there are under 5,000 images."
    )
    mirror: bool | None = setting(None, "Mirror half the images. By default, if in colour.")
    count: int = setting(64, "The images to draw.", at_least=1, at_most=10_000, applies=True)

    _validate_every = 50

    def _read(self, data: list[Any], **reading: Any) -> Task:
        images = adversarial.read_set(data or [generated.digits(6000)], self.size, "The data")
        self._real = real = images.pixels[images.splits == "train"]
        self._shifts = len(real) < adversarial.FEW_IMAGES if self.augment is None else self.augment
        self._mirrors = real.shape[3] == 3 if self.mirror is None else self.mirror
        source = "Training on" if data else "No data was given, so these are generated digits:"
        summary = f"{source} {adversarial.described(real)}."
        if self._mirrors and self.mirror is None:
            summary += " Half are mirrored: if left and right matter, set mirror=false."
        layout, epoch = {"shape": list(real.shape[1:])}, len(real) / self.batch_size
        return Task(summary, layout, epoch, 7000 if data else 1000, [real], images.skipped)

    def _build(self) -> nn.Module:
        return Players(self.layout_["shape"], self.latent, self.width)

    def _start(self, steps: int) -> dict[str, Any]:
        network = self.network_
        self._optimizers = {
            "generator": adversarial.adam(network.generator, self.learning_rate, steps),
            "discriminator": adversarial.adam(
                network.discriminator, self.discriminator_rate, steps
            ),
        }
        self._log: dict[str, list[Any]] = {"patch_distances": [], "samples": []}
        return {**self._optimizers, "log": self._log}

    def _step(self, step: int, generator: Generator) -> Figures:
        discriminator, loss = self.network_.discriminator, nn.binary_cross_entropy_with_logits

        def judge(images: nn.Tensor) -> Any:
            seen = adversarial.shifted(images, generator) if self._shifts else images
            return discriminator(seen)[0]

        rows = self._batch(step, len(self._real), self.batch_size)
        real = nn.Tensor(adversarial.signed(self._real[rows], self._mirrors))
        fake = self.network_.generator(self._noise(self.batch_size, generator))

        discriminator.requires_grad_(True)
        on_real, on_fake = judge(real), judge(fake.detach())
        mistaken = descend(self._optimizers["discriminator"], loss(on_real, 0.9) + loss(on_fake, 0))

        # -log D(G(z)) keeps its slope where the discriminator is sure, as log(1 - D(G(z))) does
        # not (Goodfellow et al. 2014, section 3).
        discriminator.requires_grad_(False)
        found_out = descend(self._optimizers["generator"], loss(judge(fake), 1))
        return {
            "generator_loss": found_out,
            "discriminator_loss": mistaken,
            "discriminator_accuracy": float(np.mean([on_real > 0, on_fake < 0])),
        }

    def _noise(self, count: int, generator: Generator) -> Array:
        return generator.standard_normal((count, self.latent), np.float32)

    def _images(self, noise: Array) -> Array:
        return in_blocks(lambda part: as_pixels(self.network_.generator(part)), noise)

    def _compared(self, generator: Generator) -> tuple[Array, Array, Figures]:
        """Samples, some rows of the real images, and how alike the two are."""
        samples = self._images(self._noise(_JUDGED, generator))
        rows = generator.permutation(len(self._real))[:_JUDGED]
        real = as_pixels(adversarial.signed(self._real[rows], self._mirrors))
        measures = likeness.patch_distance, likeness.distance, likeness.variety
        return samples, rows, {measure.__name__: measure(samples, real) for measure in measures}

    def _validate(self, generator: Generator) -> Figures:
        samples, _, figures = self._compared(generator)
        self._log["samples"].append(samples[:8].copy())
        self._log["patch_distances"].append(figures["patch_distance"])
        return figures

    def _merit(self, validation: Figures) -> float:
        return float(likeness.is_near_best(self._log["patch_distances"]))

    def _test(self, generator: Generator) -> Figures:
        samples, rows, figures = self._compared(generator)
        return figures | {"novelty": likeness.novelty(samples, self._seen(), rows)}

    def _kept_step(self) -> int:
        curves = self.history_["validation"]  # A run of the first release went by `distance`.
        steps, distances = zip(*curves.get("patch_distance", curves["distance"]), strict=True)
        good = [step for n, step in enumerate(steps, 1) if likeness.is_near_best(distances[:n])]
        return int(good[-1])

    def _seen(self) -> Array:
        """All that the generator could have copied."""
        return np.concatenate([self._real, self._real[:, :, ::-1]]) if self._mirrors else self._real

    def _findings(self, seen: Figures, activity: Any) -> list[Symptom]:
        """What was wrong at the end of the run, with the evidence and a remedy."""
        found, kept = [], self._kept_step()
        note = f" The networks of step {kept:,} did better, and were kept." * (kept < self.steps_)
        variety = self.history_["validation"]["variety"][-1][1]
        if variety < COLLAPSED_VARIETY:
            message = (
                f"Mode collapse: at the end, the samples differed from each other only "
                f"{variety:.0%} as much as real images do. Train for longer, lower learning_rate "
                f"or raise discriminator_rate.{note}"
            )
            found.append(symptom("mode_collapse", message, {}, variety=variety))
        curves = self.history_["training"]
        accuracy, loss = (
            float(np.mean([value for step, value in curves[name] if step > 0.75 * self.steps_]))
            for name in ("discriminator_accuracy", "generator_loss")
        )
        # Late in a healthy run, the discriminator is nearly always right too, but less sure.
        if accuracy > WINNING_ACCURACY and loss > HOPELESS_LOSS:
            message = (
                f"The discriminator has won: in the last quarter of the run it was right about "
                f"{accuracy:.1%} of the images, and gave a generated one a {np.exp(-loss):.1%} "
                "chance of being real. Lower discriminator_rate, raise learning_rate, set "
                f"augment=true or add images.{note}"
            )
            found.append(symptom("discriminator_won", message, {}, accuracy=accuracy, loss=loss))
        return found

    def _draw(self, folder: Folder, generator: Generator) -> None:
        samples = self._images(self._noise(64, generator))
        seen = self._seen()
        neighbours = seen[likeness.nearest(samples[:12], seen)[0]]
        over_time = np.stack(self._log["samples"], axis=1)
        sheets = {
            "samples": (samples, 8),
            "progress": (np.concatenate(over_time), over_time.shape[1]),
            "walk": (self._images(walk(self._noise(9, generator), 12)), 12),
            "nearest": (np.concatenate([samples[:12], neighbours]), 12),
        }
        for name, (images, n_columns) in sheets.items():
            folder.write(f"{name}.png", pictures.png(pictures.sheet(images, n_columns)))

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        if inputs:
            raise ParameterError("A dcgan draws from noise, and takes no inputs. Leave them out.")
        images = self._images(self._noise(self.count, generator))
        if folder:
            folder.write("drawn.png", pictures.png(pictures.sheet(images[:64], min(8, self.count))))
            for number, image in enumerate(images):
                folder.write(f"drawn/{number:04}.png", pictures.png(image))
        advice = "" if folder else " To save the result, add --out FOLDER."
        return Output({"images": images}, f"Drew {counted(self.count, 'image')}.{advice}\n")


def walk(stops: Array, n_points: int) -> Array:
    """So many points on the way from each stop to the next, both included.

    cos · a + sin · b is standard normal if a and b are. A straight line would pass nearer to 0,
    where the generator has had no practice.
    """
    angles = np.linspace(0, np.pi / 2, n_points, dtype=np.float32)[:, np.newaxis]
    points = np.cos(angles) * stops[:-1, np.newaxis] + np.sin(angles) * stops[1:, np.newaxis]
    return np.concatenate(points)
