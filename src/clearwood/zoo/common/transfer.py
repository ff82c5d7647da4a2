"""Transfer learning: a classifier of images on a backbone that has learnt from others.

Each image goes through the backbone once. A head is fitted to the features that come out. Steps of
training may then fine-tune the last stage with the head, from what went into that stage. They are
kept only if the validation images gain by them (Kumar et al. 2022 fit the head first, too).
"""

import numpy as np

from clearwood import nn
from clearwood._threads import blocks
from clearwood.zoo.base import Array
from clearwood.zoo.common import head, imaging, pretrained
from clearwood.zoo.common.calibration import scale_for
from clearwood.zoo.common.classifying import Parts, in_blocks, row_losses
from clearwood.zoo.readers.files import check_size

BLOCK_ROWS = 16
FEWEST_TO_VALIDATE = 50  # On fewer images, a gain from fine-tuning cannot be told from luck.
RATE_SHARE = 0.1  # Of the rate for training from scratch, which would undo what was learnt.
_LEAST_GAIN = 0.001  # Of the loss. Rounding alone can make a smaller one.


class Network(nn.Module):
    """From images, with black as -0.5 and white as 0.5, to logits."""

    def __init__(self, backbone: nn.ResNet, n_classes: int) -> None:
        self.backbone = backbone
        self.head = nn.Linear(backbone.channels[-1], n_classes)
        for parameter in self.head.parameters():
            parameter.data[:] = 0

    def early(self, images: Array) -> nn.Tensor:
        """All stages but the last. They never change."""
        return nn.Sequential(*self.backbone.stages[:-1])(pretrained.standardised(images + 0.5))

    def pooled(self, early: nn.Tensor | Array) -> nn.Tensor:
        return self.backbone.stages[-1](early).mean((1, 2))

    def late(self, early: nn.Tensor | Array) -> nn.Tensor:
        return self.head(self.pooled(early))

    def forward(self, images: Array) -> nn.Tensor:
        return self.late(self.early(images))

    def set_head(self, weights: Array) -> None:
        self.head.load_state_dict({"weight": weights[:-1], "bias": weights[-1]})


class Transfer:
    """What a network's first weights make of the training and validation images.

    `head` is fitted to the training images. `early` is kept only if the last stage is to be tuned.
    """

    def __init__(self, network: Network, pixels: Array, parts: Parts, tunes: bool) -> None:
        rows = np.r_[parts.train, parts.validation]
        self.places = np.zeros(len(pixels), np.intp)
        self.places[rows] = np.arange(len(rows))
        pooled = []
        network.eval()
        with nn.no_grad():
            for block in blocks(len(rows), BLOCK_ROWS):
                early = network.early(imaging.as_floats(pixels[rows[block]]) - 0.5).data
                pooled.append(network.pooled(early).data.copy())
                if block.start == 0:
                    shape = (len(rows) * tunes, *early.shape[1:])
                    advice = "Lower size, or set steps=0 to train the head alone."
                    check_size(2 * int(np.prod(shape)), "The images' features", advice)
                    self.early = np.empty(shape, np.float16)
                if tunes:
                    self.early[block] = early
        self.parts = parts
        self.examples = head.Examples(np.vstack(pooled), parts.labels[rows], parts.groups[rows])
        self.prior = np.vstack(list(network.head.state_dict().values()))
        self.last_stage = network.backbone.stages[-1].state_dict()
        self.head = head.fit_head(self.examples.take(self.places[parts.train]), self.prior)

    def inputs(self, rows: Array) -> Array:
        """What `Network.late` takes for some of the training or validation images."""
        return self.early[self.places[rows]].astype(np.float32)

    def logits(self, network: Network, rows: Array) -> Array:
        return in_blocks(lambda part: network.late(self.inputs(part)), rows)

    def keep_tuning_if_better(self, network: Network) -> None:
        """Compare a calibrated network with the head alone, on the validation images.

        It must be right as often, and its loss must be lower by more than a standard error.
        """
        held = self.examples.take(self.places[self.parts.validation])
        before, after = held.logits(self.head.weights), self.logits(network, self.parts.validation)
        before *= scale_for(before, held.labels)  # On these very images, as the network was.
        gains = row_losses(before, held.labels) - row_losses(after, held.labels)
        hits = [np.sum(logits.argmax(axis=1) == held.labels) for logits in (before, after)]
        error = gains.std() / len(gains) ** 0.5
        self.is_tuned = hits[1] >= hits[0] and gains.mean() > max(error, _LEAST_GAIN)
        if not self.is_tuned:
            network.backbone.stages[-1].load_state_dict(self.last_stage)
            # The head needs no validation images, so it now learns from those too.
            network.set_head(head.fit_head(self.examples, self.prior).weights)
