"""A model in a form that needs no Clearwood: text, a Graphviz picture, SQL or ONNX."""

from clearwood.export.text import to_text

__all__ = ["to_text"]
