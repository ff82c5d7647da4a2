import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from clearwood import datasets
from clearwood.datasets import mnist
from clearwood.errors import DataError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a local server offers as MNIST."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (tmp_path / "served.npz").write_bytes(b"digits")
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist, "URL", f"http://127.0.0.1:{server.server_port}/served.npz")
        monkeypatch.setattr(mnist, "SHA256", hashlib.sha256(b"digits").hexdigest())
        yield tmp_path / "served.npz"
        server.shutdown()


def test_it_downloads_once_in_silence_and_mends_a_damaged_copy(served, tmp_path, capfd):
    path = datasets.fetch_mnist(tmp_path / "cache")
    assert (path, path.read_bytes()) == (tmp_path / "cache/mnist.npz", b"digits")
    path.write_bytes(b"dig")
    assert datasets.fetch_mnist(tmp_path / "cache").read_bytes() == b"digits"
    served.unlink()
    assert datasets.fetch_mnist(tmp_path / "cache") == path
    assert capfd.readouterr() == ("", "")


def test_a_wrong_or_missing_download_is_refused_and_leaves_no_file(served, tmp_path):
    served.write_bytes(b"a login page")
    with pytest.raises(DataError, match="SHA256"):
        datasets.fetch_mnist(tmp_path / "cache")
    served.unlink()
    with pytest.raises(DataError, match=r"404.*Try again, or download"):
        datasets.fetch_mnist(tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())
