"""A model in a form that needs no Clearwood: text, a Graphviz picture, SQL or ONNX.

text, rules, dot            for people, from the tree that `shown` picks
scoring                     the one form of prediction that SQL and ONNX both write
sql, cases, dialects        the query, a tree as a CASE, and what each database does its own way
onnx, ensemble, graph       the model, trees as a TreeEnsemble, and the graph that holds them
verification, engines       running an export for real, and comparing it with `predict`
"""

from clearwood.export.dot import to_dot
from clearwood.export.onnx import to_onnx
from clearwood.export.sql import to_sql
from clearwood.export.text import to_text
from clearwood.export.verification import verify

__all__ = ["to_dot", "to_onnx", "to_sql", "to_text", "verify"]
