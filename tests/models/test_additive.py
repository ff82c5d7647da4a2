import pytest
from sklearn.utils.estimator_checks import check_estimator

from clearwood.models.additive import AdditiveClassifier, AdditiveRegressor


@pytest.mark.parametrize("make", [AdditiveClassifier, AdditiveRegressor])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(make):
    excused = {"check_sample_weight_equivalence_on_dense_data": "evidence counts rows"}
    check_estimator(make(n_jobs=1), expected_failed_checks=excused)
