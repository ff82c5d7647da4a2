"""Whole networks: their state, their memory and their threads."""

import copy
import gc
import multiprocessing
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from clearwood import _archive, nn
from clearwood._jit import team
from clearwood.nn import _arrays

generator = np.random.default_rng(0)
LABELS = np.arange(32) % 2
IMAGES = generator.normal(size=(32, 24, 24, 3)).astype(np.float32)
IMAGES[LABELS == 1, :, ::2] += 1


class Reader(nn.Module):
    """Has a layer of each heavy kind, large enough for threads."""

    def __init__(self, dropout=0.2):
        self.eyes = nn.Sequential(
            *(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.ConvTranspose2d(32, 8, 4, 2, 1), nn.Dropout(dropout)),
        )
        self.heads = {"memory": nn.LSTM(192, 64), "last": [nn.Linear(64, 2)]}

    def forward(self, images):
        outputs, _ = self.heads["memory"](self.eyes(images).flatten(2))
        return self.heads["last"][0](outputs[:, -1])


def start(seed=0, dropout=0.2):
    nn.manual_seed(seed)
    network = Reader(dropout)
    return network, nn.Adam(network.parameters(), nn.schedules.cosine(0.003, 30))


def train(network, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        nn.cross_entropy(network(IMAGES), LABELS).backward()
        nn.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
    return {name: array.tobytes() for name, array in network.state_dict().items()}


def test_a_network_learns_stripes_and_so_do_its_copies():
    network, optimizer = start()
    train(network, optimizer, 25)
    for each in (network.eval(), copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert (each(IMAGES).argmax(1) == LABELS).all()


def test_a_run_resumed_from_a_file_equals_an_unbroken_one(tmp_path):
    network, optimizer = start()
    train(network, optimizer, 2)
    states = [network.state_dict(), optimizer.state_dict(), nn.get_rng_state()]
    unbroken = train(network, optimizer, 2)
    _archive.write(tmp_path / "run", "run", {"states": states})

    network, optimizer = start(seed=1)
    weights, averages, random_state = _archive.read(tmp_path / "run", "run")["states"]
    network.load_state_dict(weights)
    optimizer.load_state_dict(averages)
    nn.set_rng_state(random_state)

    assert train(network, optimizer, 2) == unbroken
    assert {"eyes.1.running_var", "heads.last.0.bias"} < unbroken.keys()


def test_a_state_that_does_not_fit_changes_nothing():
    layer = nn.Linear(2, 3)
    before = layer.weight.data.tolist()
    with pytest.raises(ValueError, match=r"'bias' has shape \(3,\) here, but \(4,\)"):
        layer.load_state_dict({"weight": np.zeros((2, 3)), "bias": np.zeros(4)})
    with pytest.raises(ValueError, match=r"lacks \['bias'\]"):
        layer.load_state_dict({"weight": np.zeros((2, 3))})
    assert layer.weight.data.tolist() == before


def test_a_shared_layer_counts_once():
    layer = nn.Linear(2, 2)
    assert len(nn.Sequential(layer, nn.Tanh(), layer).parameters()) == 2


def test_memory_stays_flat_without_the_garbage_collector():
    network, optimizer = start()
    gc.disable()
    tracemalloc.start()
    try:
        sizes = []
        for steps in (4, 12):
            train(network, optimizer, steps)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sizes[1] - sizes[0] < IMAGES.nbytes


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    view = _arrays.empty((300, 300), np.float32)[5:].T
    address = view.ctypes.data - 5 * 300 * 4
    other = _arrays.empty((300, 300), np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert _arrays.empty((300, 300), np.float32).ctypes.data == address


def test_threads_and_concurrent_callers_do_not_change_the_result():
    with threadpool_limits(1):
        alone = train(*start(dropout=0), 2)
    runs = [start(dropout=0) for _ in range(2)]
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda run: train(*run, 2), runs)) == [alone, alone]


@team.shared
def count_visits(part, visits):
    for index in range(part.start, part.stop):
        visits[part.number, index] += 1


def test_the_limit_on_threads_holds_and_each_part_is_done_once():
    with threadpool_limits(1):
        assert team.split(10, work=1e9).n_parts == 1
    visits = np.zeros((2, 10), np.int64)
    with threadpool_limits(2):
        for turn in range(2000):
            count_visits(parts := team.split(10, work=1e9, unit=3), visits)
            assert (visits.sum(axis=0) == turn + 1).all()
    assert np.count_nonzero(visits, axis=1).tolist() == ([6, 4] if parts.n_parts == 2 else [10, 0])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_train():
    with threadpool_limits(2):
        train(*start(), 1)
        child = multiprocessing.get_context("fork").Process(target=train, args=(*start(), 1))
        child.start()
        child.join(120)
    child.kill()
    assert child.exitcode == 0
