"""A multi-layer perceptron in ONNX: the nodes of the forms, and those of dense layers."""

from typing import Any

from clearwood.export.onnx_forms import FormNodes
from clearwood.export.scoring import Scoring, scoring_of
from clearwood.export.shown import check_model
from clearwood.models.dense_form import Dense


def onnx_scoring(model: Any) -> Scoring:
    check_model(model)
    return scoring_of(model, model.dense_form() if hasattr(model, "dense_form") else None)


class DenseNodes(FormNodes):
    def _scores(self, form: Any) -> str:
        match form:
            case Dense(first, layers, activation):
                scores = self.scores(first)
                for weight, bias in layers:
                    scores = self.add("Gemm", self._activated(scores, activation), weight, bias)
                return scores
        return super()._scores(form)

    def _activated(self, scores: str, activation: str) -> str:
        if activation == "relu":
            return self.add("Max", scores, 0.0)
        if activation == "logistic":  # σ(x) = (1 + tanh(x / 2)) / 2
            tanh = self.add("Tanh", self.add("Mul", scores, 0.5))
            return self.add("Mul", self.add("Add", tanh, 1.0), 0.5)
        return self.add("Tanh", scores) if activation == "tanh" else scores
