import pytest
import resnet_oracle
from safetensors.numpy import save_file


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """The file of a small ResNet with random weights."""
    path = tmp_path_factory.mktemp("weights") / "small.safetensors"
    save_file(resnet_oracle.random_weights(width=8), path)
    return path
