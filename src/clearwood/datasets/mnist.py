"""MNIST, downloaded on request."""

from pathlib import Path

from clearwood._files import FilePath
from clearwood.errors import DataError, import_extra

URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


def fetch_mnist(folder: FilePath | None = None) -> Path:
    """The path of mnist.npz (11 MB), which is downloaded unless `folder` has it already.

    The folder is by default the user's cache. The file holds `x_train`, `y_train`, `x_test` and
    `y_test`: handwritten digits from Yann LeCun, Corinna Cortes and Christopher Burges, under
    CC BY-SA 3.0.
    """
    pooch = import_extra("pooch", "zoo")
    folder = Path(pooch.os_cache("clearwood") if folder is None else folder).expanduser()
    logger = pooch.get_logger()  # It would print.
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", "mnist.npz", folder))
    except (OSError, ValueError) as error:
        raise DataError(
            f"MNIST could not be fetched: {error} Try again, or download {URL} into {folder}."
        ) from None
    finally:
        logger.disabled = was_disabled
