"""Times `inlay plan`, from start to exit, on graphs of 10,000 and 100,000 nodes."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import helper

from runtimes import INLAY

SMALL, LARGE = 10_000, 100_000
MOST_SECONDS, MOST_RATIO = 5.0, 15.0


class Builder:
    """A graph over the input "x" and the weights "w"."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, *inputs: str, axis: int | None = None) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], axis=axis))
        return name

    def save(self, outputs: list[str], path: Path) -> None:
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [4, 16])
        w = helper.make_tensor("w", onnx.TensorProto.FLOAT, [16, 16], [0.5] * 256)
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "scaling", [x], results, [w])
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


def chain(graph: Builder, count: int) -> list[str]:
    """Elementwise operators and nothing else."""
    x = "x"
    for i in range(count):
        x = graph.add(("Relu", "Neg", "Sigmoid")[i % 3], x)
    return [x]


def ladder(graph: Builder, count: int) -> list[str]:
    """Residual blocks."""
    x = "x"
    for _ in range(count // 4):
        x = graph.add("Softmax", graph.add("Add", x, graph.add("Relu", graph.add("MatMul", x, "w"))))
    return [x]


def skips(graph: Builder, count: int) -> list[str]:
    """A U-Net's long connections: half the tensors are alive at once."""
    down = ["x"]
    for _ in range(count // 2):
        down.append(graph.add("Softmax", down[-1]))
    x = down.pop()
    for earlier in reversed(down):
        x = graph.add("Add", x, earlier)
    return [x]


def branches(graph: Builder, count: int) -> list[str]:
    """One tensor with many readers, each of which is an output."""
    hub = graph.add("Softmax", "x")
    return [graph.add("Mul", hub, scalar(graph, i)) for i in range(count // 2)]


def scalar(graph: Builder, value: float) -> str:
    name = graph.add("Constant")
    graph.nodes[-1].attribute.append(helper.make_attribute("value_float", float(value)))
    return name


def fan(graph: Builder, count: int) -> list[str]:
    """The same branches, joined by one concat."""
    return [graph.add("Softmax", graph.add("Concat", *branches(graph, count), axis=0))]


def concats(graph: Builder, count: int) -> list[str]:
    """Each concat inside the next."""
    x = joined = "x"
    for _ in range(count // 2):
        x = graph.add("Softmax", x)
        joined = graph.add("Concat", joined, x, axis=0)
    return [graph.add("Softmax", joined)]


def views(graph: Builder, count: int) -> list[str]:
    x = graph.add("Softmax", "x")
    for _ in range(count):
        x = graph.add("Transpose", x)
    return [graph.add("Softmax", x)]


def constants(graph: Builder, count: int) -> list[str]:
    """A chain that is folded."""
    w = "w"
    for _ in range(count):
        w = graph.add("Neg", w)
    return [graph.add("MatMul", "x", w)]


SHAPES: list[Callable[[Builder, int], list[str]]] = [
    chain, ladder, skips, branches, fan, concats, views, constants,
]  # fmt: skip


def seconds_to_plan(model: Path, flags: list[str], repeat: int) -> float:
    """The least of several tries."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        subprocess.run([INLAY, "plan", model, "--json", *flags], stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run scaling", description=__doc__)
    parser.add_argument("shapes", nargs="*", help="graphs to time (default: all)")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.shapes) - {shape.__name__ for shape in SHAPES}:
        parser.error(f"there is no graph {', '.join(unknown)}")
    print(f"| Graph | Fusion | {SMALL:,} nodes, s | {LARGE:,} nodes, s | Ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    missed = False
    for shape in SHAPES:
        if arguments.shapes and shape.__name__ not in arguments.shapes:
            continue
        with tempfile.TemporaryDirectory() as folder:
            models = {count: Path(folder) / f"{count}.onnx" for count in (SMALL, LARGE)}
            for count, model in models.items():
                graph = Builder()
                graph.save(shape(graph, count), model)
            for fusion, flags in (("on", []), ("off", ["--disable", "fusion"])):
                small, large = (seconds_to_plan(model, flags, arguments.repeat) for model in models.values())
                verdict = " (MISSED)" if large > min(MOST_SECONDS, MOST_RATIO * small) else ""
                missed = missed or bool(verdict)
                figures = f"{small:.2f} | {large:.2f} | {large / small:.1f}{verdict}"
                print(f"| {shape.__name__} | {fusion} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
