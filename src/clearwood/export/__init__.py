"""A model in a form that needs no Clearwood: text, a Graphviz picture, SQL or ONNX.

text, rules, dot                    for people, from the tree that `shown` picks
scoring, inputs                     what SQL and ONNX both compute, and from which cells
sql, sql_forms, sql_features        the query, each form in it, and each feature
sql_inputs, sql_words               reading a column, and finding the words of a text
steps, cases, dialects              a chain of SELECTs, a CASE, and each database's own ways
onnx, onnx_forms, onnx_features     the model, each form in it, and each feature
onnx_dense                          the layers of an MLP
onnx_images                         the zoo's cnn and fcn, with their preprocessing
onnx_layers, onnx_resizing          their layers, and resizing as Pillow does it
ensemble, graph                     trees as a TreeEnsemble, and the graph that holds the nodes
verification, cells, engines        running an export for real, and comparing it with `predict`
image_verification                  the same for images
"""

from clearwood.export.dot import to_dot
from clearwood.export.onnx import to_onnx
from clearwood.export.sql import sql_size, to_sql
from clearwood.export.text import to_text
from clearwood.export.verification import verify

__all__ = ["sql_size", "to_dot", "to_onnx", "to_sql", "to_text", "verify"]
