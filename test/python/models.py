import numpy as np
import onnx

SCALE = """(float[batch, 3] x) => (float[batch, 3] twice, float[batch, 3] negated) {
  twice = Add(x, x)  negated = Neg(x) }"""

HISTORY = """(float[n, 2] x, float[past, 2] kept) => (float[1, 2] total, float[all, 2] next) {
  next = Concat<axis = 0>(kept, x)  axes = Constant<value_ints = [0]>()  total = ReduceSum(next, axes) }"""

ENDLESS = """(int64 turns, float[1] x) => (float[1] y) {
  y = Loop<body = turn (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
    d = Identity(c)  b = Neg(a) }>(turns, , x) }"""

FOREVER = {"turns": 2**62, "x": [1.0]}


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> model {graph}')


def layers(width, count):
    nodes = " ".join(f"m{i} = MatMul(x{i}, w{i}) x{i + 1} = Tanh(m{i})" for i in range(count))
    model = parse(f"(float[batch, {width}] x0) => (float[batch, {width}] x{count}) {{ {nodes} }}")
    for i in range(count):
        weights = random(width, width, seed=i) / np.float32(width**0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    return model


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
