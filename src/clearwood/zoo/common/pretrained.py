"""ResNets that have learnt from ImageNet: finding their weights, and the form of their input.

The weights are by Ross Wightman, Hugo Touvron and Hervé Jégou (2021, "ResNet strikes back"), under
the Apache 2.0 licence. They are fetched when first needed, and are not a part of Clearwood.
"""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from clearwood import nn
from clearwood._text import one_line, quoted
from clearwood.errors import DataError, DataWarning, ModelFileError, ParameterError, import_extra
from clearwood.zoo.base import Array, Model, setting

REPOSITORIES = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
SIDE = 128  # The usual longer side of the images.
# Of ImageNet's red, green and blue, with white as 1.
MEAN, DEVIATION = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)

_FILE = "model.safetensors"
_CHOICES = f"{', '.join(REPOSITORIES)} or the path of a ResNet's .safetensors file"


def backbone_setting() -> Any:
    return setting(None, f"Build on a backbone that knows ImageNet: {_CHOICES}.")


def standardised(images: Array) -> Array:
    """From 0 to 1, grey or in colour, to what the backbone takes."""
    return (images - MEAN) / DEVIATION


def backbone(
    name: str | None, earlier: Model | None, prefix: str, n_stages: int = 5
) -> tuple[dict[str, Any], dict[str, Array]]:
    """A model's entry for its layout, and its first weights, whose names start with `prefix`.

    Both are empty without a backbone. An earlier model has its own weights, so none are fetched.
    """
    if name is None:
        return {}, {}
    if earlier:
        return {"backbone": earlier.layout_["backbone"]}, {}
    network = load(name)
    del network.stages[n_stages:]
    depths = list(network.depths[: n_stages - 1])
    entry = {"depths": depths, "bottleneck": network.bottleneck, "width": network.channels[0]}
    return {"backbone": entry}, {prefix + key: x for key, x in network.state_dict().items()}


def built(layout: Mapping[str, Any]) -> nn.ResNet:
    """A frozen ResNet of the layout's form, for weights to be loaded into."""
    return nn.ResNet(**layout["backbone"]).requires_grad_(False)


def load(name: str) -> nn.ResNet:
    """By its name in `REPOSITORIES`, or by the path of its file."""
    repository = REPOSITORIES.get(name.strip().lower())
    path = _fetched(repository) if repository else Path(name).expanduser()
    path = path / _FILE if path.is_dir() else path
    if not path.is_file():
        raise ParameterError(f"pretrained takes {_CHOICES}, and there is no file {quoted([name])}.")
    if path.suffix == ".cw":
        raise ParameterError(f"To go on from the saved model {path}, give it to --start (start=).")
    way_out = f"pretrained takes {_CHOICES}, such as that of {REPOSITORIES['resnet18']}."
    try:
        weights = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError, AttributeError, ValueError) as error:
        way_out = "Delete it, and it will be fetched again." if repository else way_out
        raise ModelFileError(
            f"{path} is no whole safetensors file of float32 or float16 ({one_line(error)}). "
            f"{way_out}"
        ) from None
    try:
        return nn.ResNet.from_pytorch(weights)
    except DataError as error:
        raise ModelFileError(f"{path} holds no ResNet. {error} {way_out}") from None


def _fetched(repository: str) -> Path:
    """The file in huggingface_hub's cache. Once it is there, no network is needed."""
    hub = import_extra("huggingface_hub", "zoo")
    if isinstance(cached := hub.try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(repository, _FILE))
    except Exception as error:  # Those of its HTTP library share no base with its own.
        raise ModelFileError(
            f"The weights of {repository} could not be fetched from huggingface.co "
            f"({one_line(error)}). Check the network, and that HF_HUB_OFFLINE is not set. Or copy "
            f"https://huggingface.co/{repository}/resolve/main/{_FILE} from another machine, and "
            "set pretrained to the path of that file."
        ) from None


def suggest_for(n_images: int, enough: int) -> None:
    """For a model that is about to train from scratch."""
    if n_images < enough:
        message = (
            f"{n_images:,} images are few to learn from scratch. For photographs, a backbone that "
            "knows ImageNet usually does better: set pretrained=resnet18."
        )
        warnings.warn(message, DataWarning, stacklevel=6)
