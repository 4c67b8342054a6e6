"""How a case of the operator sweep is written, and the ONNX model that it stands for."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

Array = np.typing.NDArray[Any]
OPSET = 21
IR_VERSION = 10
# So few that the convolutions around a case cost little.
OUTER_CHANNELS = 4


@dataclass(frozen=True)
class Random:
    """An input with values in [low, high), or a weight with such values."""

    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float
    is_weight: bool = False

    def draw(self, generator: np.random.Generator) -> Array:
        values = generator.uniform(self.low, self.high, self.shape)
        return (values if self.dtype.startswith("float") else np.floor(values)).astype(self.dtype)


def floats(*shape: int, low: float = -3, high: float = 3, dtype: str = "float32") -> Random:
    return Random(shape, dtype, low, high)


def integers(*shape: int, low: int = 0, high: int = 100, dtype: str = "int64") -> Random:
    return Random(shape, dtype, low, high)


def bools(*shape: int) -> Random:
    return Random(shape, "bool", 0, 2)


def weights(*shape: int) -> Random:
    scale = 1 / math.sqrt(math.prod(shape[1:]))
    return Random(shape, "float32", -scale, scale, is_weight=True)


# A number or a list is a constant of int64 or float32.
Operand = Random | Array | float | list[int] | list[float]


@dataclass(frozen=True)
class Case:
    name: str
    # Nodes in ONNX's text format, with ";" between them. The result is called y.
    text: str
    operands: dict[str, Operand]
    opset: int = OPSET
    # Whether runtimes may differ in the result.
    random: bool = False

    def nodes(self) -> list[onnx.NodeProto]:
        return [onnx.parser.parse_node(node) for node in self.text.split(";")]


def case(name: str, text: str, **operands: Operand) -> Case:
    return Case(name, text, operands)


def in_a_network(inner: Case, channels: int | None = None) -> list[Case]:
    """The case alone and between convolutions, where each runtime gives it the layout that it prefers.

    `channels` are those of the result, if they differ from those of the image x.
    """
    image = inner.operands["x"]
    assert isinstance(image, Random)
    batch, inner_channels, *extents = image.shape
    ones = [1] * len(extents)
    operands = {name: operand for name, operand in inner.operands.items() if name != "x"} | {
        "image": floats(batch, OUTER_CHANNELS, *extents),
        "widening": weights(inner_channels, OUTER_CHANNELS, *ones),
        "narrowing": weights(OUTER_CHANNELS, channels or inner_channels, *ones),
    }
    middle = inner.text.replace("y = ", "inner = ")
    text = f"x = Conv(image, widening); {middle}; y = Conv(inner, narrowing)"
    return [inner, replace(inner, name=f"{inner.name}, between convolutions", text=text, operands=operands)]


def make_model(source: Case) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model, and its inputs."""
    generator = np.random.default_rng(0)
    feed: dict[str, Array] = {}
    constants: dict[str, Array] = {}
    for name, operand in source.operands.items():
        if isinstance(operand, Random):
            (constants if operand.is_weight else feed)[name] = operand.draw(generator)
        else:
            array = np.asarray(operand)
            constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feed.items()
    ]
    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
    outputs = [onnx.helper.make_empty_tensor_value_info("y")]
    graph = onnx.helper.make_graph(source.nodes(), source.name, inputs, outputs, initializers)
    opsets = [onnx.helper.make_opsetid("", source.opset)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True), feed
