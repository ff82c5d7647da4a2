"""A weighted mean of a few models, as `train` makes one under `minutes`.

estimators  the settings, `fit`, and the form: a weighted `Sum` in a `Link`
joining     one matrix for all members, although each derives columns of its own
"""

from clearwood.models.blend.estimators import BlendClassifier, BlendRegressor, blend_link

__all__ = ["BlendClassifier", "BlendRegressor", "blend_link"]
