"""Files of format version 2 load, and give the answers that they gave when they were saved.

If one of these fails, mend the loader. Users have such files, so they cannot be made again.
"""

import json

import numpy as np
import pytest
from format_1.make import TABLE_MODELS
from format_2.make import HERE, MODELS, NETWORK, answers, network_answers

import clearwood
from clearwood import zoo
from clearwood.base import TableModel
from clearwood.derived.derivation import Derivation


def test_every_kind_of_model_and_of_derived_column_has_a_file_of_some_format():
    found = [getattr(clearwood, name) for name in clearwood.__all__]
    classes = [each for each in found if isinstance(each, type) and issubclass(each, TableModel)]
    saved = [clearwood.load(HERE / f"{name}.cw") for name in MODELS]
    assert {*TABLE_MODELS, *(model.name for model in saved)} == {each.__name__ for each in classes}
    derivations = {type(each) for model in saved for each in model.schema_.derived}
    assert derivations == set(Derivation.__subclasses__())


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_its_saved_answers(name):
    model = clearwood.load(HERE / f"{name}.cw")
    assert repr(model) == repr(MODELS[name][1]) and model.profile_ is not None
    expected, found = json.loads((HERE / f"{name}.json").read_bytes()), answers(model)
    assert expected
    for key, old in expected.items():
        if np.array(old).dtype.kind == "f":
            np.testing.assert_allclose(found[key], old, rtol=1e-9, atol=1e-11)
        else:
            assert found[key] == old


def test_a_network_on_a_backbone_gives_its_saved_answers():
    model, expected = zoo.load(NETWORK), json.loads(NETWORK.with_suffix(".json").read_bytes())
    np.testing.assert_allclose(network_answers(model), expected, rtol=1e-3, atol=1e-5)
    assert model.scored_by_ and model.margins_
