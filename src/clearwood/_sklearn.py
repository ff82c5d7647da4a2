"""What scikit-learn's meta-estimators ask of a model. Only they make this import scikit-learn."""

import copy
import inspect
import sys
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, suggest
from clearwood.errors import ParameterError

# What the methods below keep on a model, under the names that scikit-learn's `clone` copies.
CONFIGURATION = ("_metadata_request", "_sklearn_output_config")


class Conventions:
    """Tags and metadata routing."""

    # "classification", "regression" or "clustering". If None, tools tell it from the target.
    task: ClassVar[str | None] = None

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        kinds = {"classification": "classifier", "regression": "regressor"}
        kind = "clusterer" if self.task == "clustering" else kinds.get(self.task or "")
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=self.task in kinds),
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
        )

    def get_metadata_routing(self) -> Any:
        """Under scikit-learn's metadata routing, `fit` and `score` ask for all that they take."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name in self._metadata(method):
                getattr(request, method).add_request(param=name, alias=True)
        return request

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Change what is routed to `fit`: `sample_weight=False`, say, or another name for it."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Change what is routed to `score`."""
        return self._request("score", requests)

    def _metadata(self, method: str) -> list[str]:
        """A method's arguments other than X and y."""
        if not hasattr(self, method):
            return []
        parameters = list(inspect.signature(getattr(self, method)).parameters.values())[2:]
        return [each.name for each in parameters if each.default is not each.empty]

    def _request(self, method: str, requests: dict[str, Any]) -> Self:
        request, known = self.get_metadata_routing(), self._metadata(method)
        for name, alias in requests.items():
            if name not in known:
                raise ParameterError(f"{method} takes no {name!r}. {suggest(name, known)}")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self


class FrameOutput:
    """For a model with `transform` and `get_feature_names_out`."""

    get_feature_names_out: Any

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or the "default" array."""
        check_choice("transform", transform, (None, "default", "pandas", "polars"))
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_asked(self, matrix: NDArray[np.float64], X: Any) -> Any:
        """What was made of X, in the container that the model or scikit-learn is set to."""
        sklearn = sys.modules.get("sklearn")
        usual = sklearn.get_config()["transform_output"] if sklearn else "default"
        container = getattr(self, "_sklearn_output_config", {}).get("transform", usual)
        if container == "default":
            return matrix
        import narwhals

        names = self.get_feature_names_out().tolist()
        frame = narwhals.from_numpy(matrix, names, backend=container).to_native()
        return frame.set_axis(X.index) if container == "pandas" and hasattr(X, "iloc") else frame
