"""An ONNX graph that is written as NumPy code is. Only `serialise` needs the onnx package."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix

if TYPE_CHECKING:
    from onnx import GraphProto

Operand: TypeAlias = "Value | Matrix | float"

# These are from 2022, so that older runtimes open the file too.
_OPSET, _IR_VERSION = 17, 8
# Protocol Buffers end at 2 GiB, of which this leaves some to the nodes.
_MOST_BYTES = 2 * 10**9
_FLOAT32_STEP = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the graph. Its first axis runs over the rows of X."""

    graph: "Graph"
    name: str

    # With this, NumPy leaves `array - value` to `__rsub__`.
    __array_ufunc__ = None

    def apply(self, operator: str, *others: Operand, **attributes: object) -> "Value":
        return self.graph.add_node(operator, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.apply("Sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.graph.add_node("Sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self._scale("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self._scale("Div", other)

    def _scale(self, operator: str, factor: Operand) -> "Value":
        """onnxruntime's optimiser reads a single factor as a float32, which this works around.

        It folds one of fewer than two axes into a product, and drops one that then equals 1.
        """
        if isinstance(factor, Value) or np.size(factor) > 1:
            return self.apply(operator, factor)
        factor = np.reshape(factor, (1, 1))
        if 0 < abs(factor.item() - 1) < _FLOAT32_STEP:
            return self.apply(operator, 2 * factor)._scale(operator, 0.5)
        return self.apply(operator, factor)

    def dot(self, M: Matrix) -> "Value":
        """Times M, without its rows of zeros if those are most, as for the words of documents."""
        M = sp.csr_array(M) if sp.issparse(M) else M
        used = np.flatnonzero(np.diff(M.indptr) if sp.issparse(M) else M.any(axis=1))
        if 0 < 2 * len(used) <= M.shape[0]:
            return self.take(used).apply("MatMul", M[used])
        return self.apply("MatMul", M)

    def __neg__(self) -> "Value":
        return self.apply("Neg")

    def __abs__(self) -> "Value":
        return self.apply("Abs")

    def take(self, positions: Array | Sequence[int] | int, axis: int = 1) -> "Value":
        return self.apply("Gather", np.asarray(positions, np.int64), axis=axis)

    def sum(self, *, keep: bool = True) -> "Value":
        """Along the last axis, which stays with the length 1 if `keep` says so."""
        return self.apply("ReduceSum", np.array([-1], np.int64), keepdims=int(keep))

    def sum_squares(self) -> "Value":
        return self.apply("ReduceSumSquare", axes=[-1])

    def join(self, *others: "Value") -> "Value":
        """Side by side."""
        return self.apply("Concat", *others, axis=-1) if others else self

    def as_numbers(self) -> "Value":
        """True as 1, and false as 0."""
        return self.apply("Where", 1.0, 0.0)

    def fail_if(self, finding: str) -> "Value":
        """Zeros in place of these truth values, or the run fails if one is true.

        ONNX has no assertion, but an index out of range is an error, which names its node.
        """
        index = self.apply("Where", *np.array([[1], [0]], np.int64))
        return self.graph.add_node("Gather", np.zeros(1), index, name=f"{finding} ({index.name})")

    def split(self, widths: Array) -> list["Value"]:
        inputs = [self.name, self.graph.add_constant(np.asarray(widths, np.int64))]
        parts = [self.graph.new_value() for _ in widths]
        self.graph.nodes.append(_Node("Split", inputs, [part.name for part in parts], {"axis": 1}))
        return parts

    def map_rows(self, function: Callable[["Value"], "Value"]) -> "Value":
        """From vector to vector, one row at a time, so that memory does not grow with the rows."""
        graph, row = self.graph, self.graph.new_value()
        outer, graph.nodes = graph.nodes, []
        result = function(row)
        body, graph.nodes = _Body(graph.nodes, row.name, result.name), outer
        return self.apply("Scan", body=body, num_scan_inputs=1)


class _Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: Mapping[str, object]


class _Body(NamedTuple):
    nodes: list[_Node]
    input: str
    output: str


class _Port(NamedTuple):
    """An input or an output, with the shape of one row."""

    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]


class Graph:
    """Its input `X` has any number of rows, and `n_features` columns."""

    def __init__(self, n_features: int) -> None:
        self.X, self.n_features = Value(self, "X"), n_features
        self.nodes: list[_Node] = []
        self.metadata: dict[str, str] = {}
        self._constants: dict[str, Matrix] = {}
        self._outputs: list[_Port] = []
        self._numbers, self._size = count(), 0

    def new_value(self) -> Value:
        return Value(self, f"v{next(self._numbers)}")

    def add_constant(self, value: Matrix | float) -> str:
        """Its name. A sparse matrix will be written as a dense one."""
        self.check_room(size := math.prod(np.shape(value)))
        self._size += size
        self._constants[name := f"c{next(self._numbers)}"] = value
        return name

    def check_room(self, size: int) -> None:
        """Raise unless a constant of so many entries could be added."""
        if 8 * (self._size + size) > _MOST_BYTES:
            raise DataError(
                "An ONNX file holds at most 2 GB, and this model takes more as dense arrays. "
                "Serve its saved file with svmkit.load."
            )

    def add_node(self, operator: str, *inputs: Operand, **attributes: object) -> Value:
        names = [
            each.name if isinstance(each, Value) else self.add_constant(each) for each in inputs
        ]
        result = self.new_value()
        self.nodes.append(_Node(operator, names, [result.name], attributes))
        return result

    def add_output(self, name: str, value: Value, *shape: int, dtype: object = float) -> None:
        """`shape` is that of one row."""
        self.nodes.append(_Node("Identity", [value.name], [name], {}))
        self._outputs.append(_Port(name, np.dtype(dtype), shape))  # type: ignore[call-overload]

    def serialise(self) -> bytes:
        try:
            from onnx import helper, numpy_helper
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "Export to ONNX needs onnx: pip install onnx", name=error.name
            ) from error

        inputs = [_Port("X", np.dtype(float), (self.n_features,))]
        graph = _make_graph("svmkit", self.nodes, inputs, self._outputs, "rows")
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="svmkit",
            producer_version=version("svmkit"),
        )
        for name, value in self._constants.items():
            model.graph.initializer.append(numpy_helper.from_array(as_dense(value), name))
        helper.set_model_props(model, self.metadata)
        return bytes(model.SerializeToString())


def _make_graph(
    name: str,
    nodes: list[_Node],
    inputs: list[_Port],
    outputs: list[_Port],
    first_axis: str | None,
) -> "GraphProto":
    from onnx import helper

    def make_attribute(value: object) -> Any:
        if not isinstance(value, _Body):
            return value
        row, result = (_Port(end, np.dtype(float), ()) for end in (value.input, value.output))
        return _make_graph(f"each {row.name}", value.nodes, [row], [result], None)

    made = [
        helper.make_node(
            operator, given, returned, **{k: make_attribute(v) for k, v in own.items()}
        )
        for operator, given, returned, own in nodes
    ]
    given, returned = (
        [
            helper.make_tensor_value_info(
                end.name, helper.np_dtype_to_tensor_dtype(end.dtype), [first_axis, *end.shape]
            )
            for end in ends
        ]
        for ends in (inputs, outputs)
    )
    return helper.make_graph(made, name, given, returned)
