"""Times each corpus model's costliest layers in inlay and in oneDNN on one thread, beside the FMA peak."""

import os
import subprocess
import sys
from collections import Counter
from math import prod
from statistics import geometric_mean
from typing import NamedTuple

import onnx

import corpus
from runtimes import INLAY

LAYERS_PER_MODEL = 2


class Layer(NamedTuple):
    """A line of kernel_bench's input. A matrix product has a row for each pixel of one column."""

    channels: int
    height: int
    width: int
    filters: int
    taps_high: int = 1
    taps_wide: int = 1
    stride: int = 1
    pad_high: int = 0
    pad_wide: int = 0
    groups: int = 1

    def __str__(self) -> str:
        if self.width == 1:
            return f"matmul {self.height}x{self.channels}x{self.filters}"
        kind = "conv" if self.groups == 1 else "depthwise" if self.groups == self.channels else "grouped"
        window = f"{self.taps_high}x{self.taps_wide}/{self.stride}"
        return f"{kind} {window}, {self.channels} to {self.filters}, {self.height}x{self.width}"

    def cost(self) -> float:
        taps = self.taps_high * self.taps_wide
        return self.channels * self.filters * taps * self.height * self.width / self.groups / self.stride**2


def shaped_graph(name: str) -> tuple[onnx.GraphProto, dict[str, list[int]]]:
    """The model at its benchmark size, with the shapes that ONNX can infer."""
    model = onnx.load(corpus.DATA / "models" / name / "model.onnx", load_external_data=False)
    dims = corpus.cases(name)[0]
    for value in [*model.graph.input, *model.graph.value_info]:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in dims:
                dim.dim_value = dims[dim.dim_param]
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in [*graph.input, *graph.value_info]:
        shapes[value.name] = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    return graph, {name: shape for name, shape in shapes.items() if shape and all(shape)}


def as_layer(node: onnx.NodeProto, shapes: dict[str, list[int]]) -> Layer | None:
    if node.op_type not in ("Conv", "MatMul", "Gemm") or not all(name in shapes for name in node.input[:2]):
        return None
    data, weights = shapes[node.input[0]], shapes[node.input[1]]
    if node.op_type != "Conv":
        return Layer(data[-1], prod(data[:-1]), 1, prod(weights) // data[-1]) if len(weights) == 2 else None
    if len(data) != 4 or data[3] == 1:
        return None
    settings = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    pads, stride = settings.get("pads", [0, 0]), settings.get("strides", [1])[0]
    groups = data[1] // weights[1]
    return Layer(
        data[1], data[2], data[3], weights[0], weights[2], weights[3], stride, pads[0], pads[1], groups
    )


def chosen_layers(name: str) -> list[Layer]:
    """Those with the most work, repeats included, and the first such among the grouped ones."""
    graph, shapes = shaped_graph(name)
    repeats = Counter(layer for node in graph.node if (layer := as_layer(node, shapes)))
    ranked = sorted(repeats, key=lambda layer: -layer.cost() * repeats[layer])
    return [*ranked[:LAYERS_PER_MODEL], *[layer for layer in ranked if layer.groups > 1][:1]]


def main() -> int:
    models: dict[Layer, str] = {}
    for name in corpus.best_peer_arenas():
        for layer in chosen_layers(name):
            models.setdefault(layer, name)
    if not models:
        print(f"There are no models in {corpus.DATA / 'models'}.", file=sys.stderr)
        return 1
    lines = subprocess.run(
        [INLAY.parents[1] / "bench/kernel_bench"],
        input="".join(" ".join(map(str, layer)) + "\n" for layer in models),
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    results = [[float(word) for word in line.split()] for line in lines]
    print("| Model | Layer | inlay GFLOP/s | oneDNN GFLOP/s | inlay, of the peak |")
    print("| --- | --- | ---: | ---: | ---: |")
    for (layer, name), (peak, ours, theirs) in zip(models.items(), results, strict=True):
        print(f"| {name} | {layer} | {ours:.1f} | {theirs:.1f} | {ours / peak:.0%} |")
    mean = geometric_mean(theirs / ours for _, ours, theirs in results)
    print(f"\nThe FMA peak is {results[0][0]:.1f} GFLOP/s.", end=" ")
    print(f"inlay's time over oneDNN's is {mean:.2f} in the geometric mean.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
