"""Building an ONNX graph one operator at a time."""

from hashlib import sha256
from typing import Any

import numpy as np

from clearwood import __version__
from clearwood.errors import ExportError, import_extra
from clearwood.export.scoring import unused_prefix

_ML = "ai.onnx.ml"
# Opset 5 has the first TreeEnsemble that computes in double. All three came with ONNX 1.16.
_OPSETS, _IR_VERSION = {"": 21, _ML: 5}, 10
_MOST_BYTES = 2**31 - 2**20  # Protobuf's limit, less room for the graph's own fields.


class Graph:
    """Values go by name. An operand or attribute may also be an array, which is a constant.

    What is added twice is kept once, so forms that share a part share its nodes.
    """

    def __init__(self, input_names: list[str]) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.helper = self.onnx.helper
        self.prefix, self.taken = unused_prefix("value_", input_names), {""}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.names_by_digest: dict[bytes, str] = {}

    def input(self, name: str, dtype: np.dtype, description: str) -> None:
        self.inputs.append(self._declared(name, dtype, [1], description))

    def output(
        self, name: str, value: str, dtype: np.dtype, shape: list[int], description: str = ""
    ) -> None:
        """`shape` leaves out the rows."""
        self.nodes.append(self.helper.make_node("Identity", [value], [name]))
        self.outputs.append(self._declared(name, dtype, shape, description))

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Apply an operator, and return the name of its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(value)
        domain = _ML if operator in ("TreeEnsemble", "LabelEncoder") else ""
        node = self.helper.make_node(operator, names, [], domain=domain, **attributes)
        result, is_new = self._name_of(node)
        if is_new:
            node.output.append(result)
            self.nodes.append(node)
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def finished(self, title: str) -> Any:
        if sum(part.ByteSize() for part in (*self.nodes, *self.constants)) > _MOST_BYTES:
            raise ExportError("An ONNX file holds at most 2 GB. Fit fewer or smaller trees.")
        graph = self.helper.make_graph(self.nodes, title, self.inputs, self.outputs, self.constants)
        return self.helper.make_model(
            graph,
            opset_imports=[self.helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="clearwood",
            producer_version=__version__,
        )

    def _constant(self, value: Any) -> str:
        tensor = self.onnx.numpy_helper.from_array(np.asarray(value))
        tensor.name, is_new = self._name_of(tensor)
        if is_new:
            self.constants.append(tensor)
        return tensor.name

    def _name_of(self, part: Any) -> tuple[str, bool]:
        """The name for a node's result or a constant, and whether it is the first of its kind."""
        digest, new = sha256(part.SerializeToString()).digest(), len(self.names_by_digest)
        name = self.names_by_digest.setdefault(digest, f"{self.prefix}{new}")
        return name, len(self.names_by_digest) > new

    def _declared(self, name: str, dtype: np.dtype, shape: list[int], description: str) -> Any:
        if name in self.taken:
            raise ExportError(
                f"In ONNX, each input and output needs a name of its own, and {name!r} is none. "
                "Rename the column and fit again."
            )
        self.taken.add(name)
        kind = self.helper.np_dtype_to_tensor_dtype(dtype)
        return self.helper.make_tensor_value_info(name, kind, ["n", *shape], description)
