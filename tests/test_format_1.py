"""Files of format version 1 load, and give the answers that they gave when they were saved.

If one of these fails, mend the loader. Users have such files, so they cannot be made again.
"""

import json
import shutil

import numpy as np
import pytest
from format_1.make import CHECKPOINT, HERE, TABLE_MODELS, ZOO_MODELS, answers, interruptible

import clearwood
from clearwood import zoo


def test_every_kind_of_network_has_a_file():
    """test_format_2.py does the same for the models of tables."""
    assert ZOO_MODELS.keys() == set(zoo.__all__) - {"load"}


@pytest.mark.parametrize("name", [*TABLE_MODELS, *ZOO_MODELS])
def test_a_saved_model_gives_its_saved_answers(name):
    model = (clearwood.load if name in TABLE_MODELS else zoo.load)(HERE / f"{name}.cw")
    expected, found = json.loads((HERE / f"{name}.json").read_bytes()), answers(model)
    assert type(model).__name__ == name
    assert expected
    # Processors round in their own ways: tables are in float64, and networks in float32.
    tolerance = 1e-9 if name in TABLE_MODELS else 1e-3
    for key in expected:
        old, new = np.array(expected[key]), np.array(found[key])
        assert (new.shape, new.dtype.kind) == (old.shape, old.dtype.kind)
        if old.dtype.kind == "f":
            np.testing.assert_allclose(new, old, rtol=tolerance, atol=tolerance / 100)
        elif key == "images":
            assert abs(new - old).max() <= 1
        else:
            assert (new != old).mean() <= (0.02 if key == "masks" else 0)


def test_a_saved_checkpoint_goes_on_from_its_step(tmp_path):
    shutil.copyfile(CHECKPOINT, tmp_path / CHECKPOINT.name)
    steps = []
    model = interruptible(tmp_path, resume=True, callback=lambda now: steps.append(now.step))
    assert steps == [3, 4, 5, 6]
    assert [step for step, _ in model.history_["training"]["loss"]] == [1, 2, 3, 4, 5, 6]
