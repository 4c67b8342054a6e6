"""The cases of the operator sweep, with the shapes and attributes of real models."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx

from sweep_models import Case, Operand, Random, bools, case, floats, in_a_network, integers, weights

TOKENS = (1, 256, 768)
IMAGE = (1, 64, 56, 56)
SCORES = (1, 12, 128, 128)
LOGITS = (8, 32000)
SOUND = (1, 128, 2000)


def functions() -> Iterator[Case]:
    anywhere = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN
        LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh
        ThresholdedRelu"""
    ranges = {anywhere: (-3, 3), "Acos Asin Atanh Tan": (-1, 1), "Acosh Log Reciprocal Sqrt": (1, 9)}
    for names, (low, high) in ranges.items():
        for name in names.split():
            yield case(name, f"y = {name}(x)", x=floats(*TOKENS, low=low, high=high))
    yield case("Sin of large angles", "y = Sin(x)", x=floats(*TOKENS, low=0, high=1e5))
    yield case("Gelu with tanh", 'y = Gelu<approximate="tanh">(x)', x=floats(*TOKENS))
    yield case("Clip", "y = Clip(x, a, b)", x=floats(*TOKENS), a=0.0, b=2.0)
    positive = floats(*TOKENS, low=0.1)
    for power in [2.0, 3.0, 0.5, -0.5, 1.5, 4.0]:
        yield case(f"Pow by {power:g}", "y = Pow(x, p)", x=positive, p=power)
    yield case("Pow by a tensor", "y = Pow(x, p)", x=positive, p=floats(*TOKENS))
    yield case("Pow of a constant", "y = Pow(b, x)", x=floats(*TOKENS), b=10.0)
    yield case("Mod of float32", "y = Mod<fmod=1>(x, m)", x=floats(*TOKENS, high=100), m=1.5)


def arithmetic() -> Iterator[Case]:
    for name in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "Greater"]:
        for dtype in ["float32", "int32", "int64"]:
            operand = integers(*TOKENS, low=1, dtype=dtype)
            yield case(f"{name} of {dtype}", f"y = {name}(a, b)", a=operand, b=operand)
    for name in ["Sum", "Mean", "LessOrEqual", "GreaterOrEqual"]:
        yield case(name, f"y = {name}(a, b)", a=floats(*TOKENS), b=floats(*TOKENS))
    for name in ["Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
        yield case(f"{name} of int64", f"y = {name}(a, b)", a=integers(*TOKENS), b=7)
    for name in ["Abs", "Neg", "BitwiseNot"]:
        yield case(f"{name} of int64", f"y = {name}(a)", a=integers(*TOKENS, low=-100))
    yield case("Clip of int64", "y = Clip(x, a, b)", x=integers(*TOKENS), a=10, b=50)
    small = integers(*TOKENS, dtype="uint8")
    yield case("BitShift of uint8", 'y = BitShift<direction="RIGHT">(a, b)', a=small, b=np.array(4, np.uint8))
    for name in ["And", "Or", "Xor"]:
        yield case(name, f"y = {name}(a, b)", a=bools(*TOKENS), b=bools(*TOKENS))
    yield case("Not", "y = Not(a)", a=bools(*TOKENS))
    yield case("Where with a mask", "y = Where(m, x, c)", m=bools(1, 1, 128, 128), x=floats(*SCORES), c=-1e4)
    yield case("Where of int64", "y = Where(m, x, c)", m=bools(*TOKENS), x=integers(*TOKENS), c=-1)
    broadcasts = {
        "a row": (TOKENS, (768,)),
        "a column": (TOKENS, (256, 1)),
        "channels": (IMAGE, (64, 1, 1)),
        "a row of 2": ((1, 50000, 2), (2,)),
        "a column beside 4": ((1, 25000, 4), (25000, 1)),
        "an outer product": ((512, 1), (512,)),
    }
    for name, (a, b) in broadcasts.items():
        yield case(f"Mul by {name}", "y = Mul(a, b)", a=floats(*a), b=floats(*b))
    yield from in_a_network(case("PRelu", "y = PRelu(x, s)", x=floats(*IMAGE), s=weights(64, 1, 1)))


def casts() -> Iterator[Case]:
    pairs = [("float32", other) for other in ["float16", "float64", "int64", "int32", "uint8", "bool"]]
    for pair in [*pairs, ("int64", "int32"), ("int64", "bool")]:
        for source, target in [pair, pair[::-1]]:
            code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
            yield case(
                f"Cast {source} to {target}", f"y = Cast<to={code}>(x)", x=integers(*TOKENS, dtype=source)
            )
    zero = np.array(128, np.uint8)
    yield case("QuantizeLinear", "y = QuantizeLinear(x, s, z)", x=floats(*IMAGE), s=0.03125, z=zero)
    small = integers(*IMAGE, dtype="uint8")
    yield case("DequantizeLinear", "y = DequantizeLinear(x, s, z)", x=small, s=0.03125, z=zero)
    yield case("DynamicQuantizeLinear", "y, s, z = DynamicQuantizeLinear(x)", x=floats(*TOKENS))


def reductions() -> Iterator[Case]:
    for name in ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp", "Prod"]:
        for axis in [1, 2]:
            x = floats(*TOKENS, low=0.99, high=1.01)
            yield case(f"Reduce{name} over axis {axis}", f"y = Reduce{name}(x, a)", x=x, a=[axis])
    for name in ["Sum", "Max"]:
        text = f"y = Reduce{name}(x, a)"
        yield case(f"Reduce{name} of all", text, x=floats(*TOKENS, low=0), a=[0, 1, 2])
        yield case(f"Reduce{name} of int64", text, x=integers(*TOKENS), a=[2])
        yield case(f"Reduce{name} over rows of 4", text, x=floats(50000, 4), a=[1])
        yield from in_a_network(case(f"Reduce{name} over channels", text, x=floats(*IMAGE), a=[1]), 1)
    yield from in_a_network(
        case("ReduceMean over pixels", "y = ReduceMean(x, a)", x=floats(*IMAGE), a=[2, 3])
    )
    for name in ["ArgMax", "ArgMin"]:
        yield case(f"{name} of logits", f"y = {name}<axis=1>(x)", x=floats(*LOGITS))
    yield case("ArgMax over channels", "y = ArgMax<axis=1>(x)", x=floats(1, 21, 128, 128))
    yield case("Hardmax", "y = Hardmax(x)", x=floats(*TOKENS))
    for axis in [1, 2]:
        yield case(f"CumSum over axis {axis}", "y = CumSum(x, a)", x=floats(*TOKENS, low=0), a=axis)
    yield case("CumSum of int64", "y = CumSum(x, a)", x=integers(64, 512), a=1)
    yield case("TopK 50 of logits", "y, i = TopK(x, k)", x=floats(*LOGITS), k=[50])
    yield case("TopK 2 of 8 experts", "y, i = TopK(x, k)", x=floats(4096, 8), k=[2])
    yield case("TopK as a sort", "y, i = TopK(x, k)", x=floats(1, 32000), k=[32000])


def normalisations() -> Iterator[Case]:
    for name in ["Softmax", "LogSoftmax"]:
        yield case(f"{name} of scores", f"y = {name}(x)", x=floats(*SCORES))
        yield case(f"{name} of logits", f"y = {name}(x)", x=floats(*LOGITS))
    yield case("Softmax over rows of 4", "y = Softmax(x)", x=floats(20000, 4))
    yield from in_a_network(
        case("Softmax over channels", "y = Softmax<axis=1>(x)", x=floats(1, 21, 128, 128))
    )
    for rows, length in [(256, 768), (3136, 96)]:
        x, scale = floats(1, rows, length), weights(length)
        yield case(f"LayerNormalization of {length}", "y = LayerNormalization(x, s, s)", x=x, s=scale)
    yield replace(
        case("RMSNormalization", "y = RMSNormalization(x, s)", x=floats(*TOKENS), s=weights(768)), opset=23
    )
    yield case("LpNormalization", "y = LpNormalization(x)", x=floats(*TOKENS))
    yield case(
        "MeanVarianceNormalization", "y = MeanVarianceNormalization<axes=[0, 2, 3]>(x)", x=floats(*IMAGE)
    )
    for kind, shape in [("an image", IMAGE), ("sound", SOUND)]:
        text = "y = InstanceNormalization(x, s, s)"
        yield from in_a_network(
            case(f"InstanceNormalization of {kind}", text, x=floats(*shape), s=weights(shape[1]))
        )
    x, scale = floats(*IMAGE), weights(64)
    yield from in_a_network(
        case("GroupNormalization", "y = GroupNormalization<num_groups=8>(x, s, s)", x=x, s=scale)
    )
    yield case("BatchNormalization", "y = BatchNormalization(x, s, s, s, v)", x=x, s=scale, v=[2.0] * 64)
    yield from in_a_network(case("LRN", "y = LRN<size=5>(x)", x=x))


def convolution(
    name: str,
    image: tuple[int, ...],
    channels: int,
    side: int,
    stride: int = 1,
    dilation: int = 1,
    group: int = 1,
) -> list[Case]:
    rank = len(image) - 2
    pads = [dilation * (side - 1) // 2] * 2 * rank
    steps = f"strides={[stride] * rank}, dilations={[dilation] * rank}"
    text = f"y = Conv<group={group}, {steps}, pads={pads}>(x, w)"
    filters = weights(channels, image[1] // group, *[side] * rank)
    return in_a_network(case(f"Conv {name}", text, x=floats(*image), w=filters), channels)


def convolutions() -> Iterator[Case]:
    yield convolution("7x7 first layer", (1, 3, 224, 224), 64, 7, stride=2)[0]
    yield convolution("3x3 first layer", (1, 3, 224, 224), 32, 3, stride=2)[0]
    patches = weights(384, 3, 16, 16)
    yield case("Conv of patches", "y = Conv<strides=[16, 16]>(x, w)", x=floats(1, 3, 224, 224), w=patches)
    yield from convolution("1x1", IMAGE, 256, 1)
    yield from convolution("3x3", IMAGE, 64, 3)
    yield from convolution("3x3 on 7x7", (1, 512, 7, 7), 512, 3)
    yield from convolution("3x3 stride 2", IMAGE, 128, 3, stride=2)
    yield from convolution("5x5", (1, 48, 35, 35), 64, 5)
    for dilation in [2, 12, 36]:
        yield from convolution(f"3x3 dilation {dilation}", (1, 256, 33, 33), 128, 3, dilation=dilation)
    for side, stride in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (13, 1)]:
        name = f"depthwise {side}x{side} stride {stride}"
        yield from convolution(name, (1, 96, 56, 56), 96, side, stride=stride, group=96)
    yield from convolution("depthwise 7x7 on 7x7", (1, 768, 7, 7), 768, 7, group=768)
    yield from convolution("depthwise dilation 2", (1, 576, 33, 33), 576, 3, dilation=2, group=576)
    yield from convolution("depthwise with 2 results each", IMAGE, 128, 3, group=64)
    for width in [4, 8, 16]:
        yield from convolution(f"groups of {width}", (1, 128, 56, 56), 128, 3, group=128 // width)
    for channels in [1, 3]:
        yield from convolution(f"3x3 to {channels} channels", (1, 32, 128, 128), channels, 3)
    yield from convolution("1-D", SOUND, 128, 7, dilation=3)
    yield from convolution("1-D depthwise", (1, 256, 500), 256, 31, group=256)
    yield from convolution("1-D to 1 channel", (1, 32, 40000), 1, 7)
    yield convolution("1-D of a waveform", (1, 1, 16000), 512, 10, stride=5)[0]
    yield from convolution("3-D", (1, 32, 16, 28, 28), 32, 3)
    yield from convolution("3-D depthwise", (1, 54, 16, 28, 28), 54, 3, group=54)
    transposed = {
        "2x2": ("strides=[2, 2]", IMAGE, weights(64, 32, 2, 2)),
        "4x4": ("strides=[2, 2], pads=[1, 1, 1, 1]", IMAGE, weights(64, 32, 4, 4)),
        "to 1 channel": ("strides=[2, 2]", (1, 24, 160, 160), weights(24, 1, 2, 2)),
        "1-D": ("strides=[8], pads=[4, 4]", (1, 256, 200), weights(256, 128, 16)),
    }
    for name, (attributes, shape, w) in transposed.items():
        text = f"y = ConvTranspose<{attributes}>(x, w)"
        yield from in_a_network(case(f"ConvTranspose {name}", text, x=floats(*shape), w=w), w.shape[1])
    text = "y = DeformConv<pads=[1, 1, 1, 1]>(x, w, o)"
    yield case("DeformConv", text, x=floats(1, 64, 28, 28), w=weights(64, 64, 3, 3), o=floats(1, 18, 28, 28))


def pools() -> Iterator[Case]:
    for name in ["MaxPool", "AveragePool", "LpPool"]:
        for side, stride, pad in [(2, 2, 0), (3, 2, 1), (3, 1, 1), (9, 1, 4)]:
            text = f"y = {name}<kernel_shape={[side] * 2}, strides={[stride] * 2}, pads={[pad] * 4}>(x)"
            yield from in_a_network(case(f"{name} {side}x{side} stride {stride}", text, x=floats(*IMAGE)))
        yield from in_a_network(case(f"Global{name}", f"y = Global{name}(x)", x=floats(*IMAGE)))
    yield case("MaxPool of one channel", "y = MaxPool<kernel_shape=[3, 3]>(x)", x=floats(1, 1, 480, 640))
    window = "<kernel_shape=[2, 2], strides=[2, 2]>"
    yield case("MaxUnpool", f"p, i = MaxPool{window}(x); y = MaxUnpool{window}(p, i)", x=floats(*IMAGE))


def products() -> Iterator[Case]:
    for rows in [1, 8, 128]:
        yield case(
            f"MatMul of {rows} rows by weights", "y = MatMul(x, w)", x=floats(rows, 768), w=weights(768, 768)
        )
    batched = {
        "scores": ((12, 128, 64), (12, 64, 128)),
        "scores of 8 tokens": ((96, 8, 64), (96, 64, 8)),
        "scores of one token": ((12, 1, 64), (12, 64, 1024)),
        "windows": ((192, 49, 32), (192, 32, 49)),
        "4x4 matrices": ((5000, 4, 4), (5000, 4, 4)),
        "a column": ((1024, 768), (768, 1)),
    }
    for name, (a, b) in batched.items():
        yield case(f"MatMul for {name}", "y = MatMul(a, b)", a=floats(*a, high=1), b=floats(*b, high=1))
    yield case(
        "Gemm", "y = Gemm<transB=1>(x, w, b)", x=floats(1, 2048), w=weights(1000, 2048), b=weights(1000)
    )
    text = 'y = Einsum<equation="bqc,bchw->bqhw">(a, b)'
    yield case("Einsum of masks", text, a=floats(1, 100, 64, high=1), b=floats(*IMAGE, high=1))
    small = integers(768, 768, low=-60, high=60, dtype="int8")
    x = integers(128, 768, dtype="uint8")
    yield case("MatMulInteger", "y = MatMulInteger(x, w)", x=x, w=replace(small, is_weight=True))
    for batch, tokens in [(32, 8), (8, 32), (1, 256)]:
        heads = floats(batch, 12, tokens, 64, low=-1, high=1)
        yield replace(
            case(f"Attention of {tokens} tokens", "y = Attention(q, k, v)", q=heads, k=heads, v=heads),
            opset=23,
        )
    angles = floats(1, 256, 32)
    rotary = case(
        "RotaryEmbedding", "y = RotaryEmbedding(x, c, s)", x=floats(1, 12, 256, 64), c=angles, s=angles
    )
    yield replace(rotary, opset=23)
    for name, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]:
        for batch in [1, 16]:
            w = weights(1, gates * 128, 128)
            yield case(
                f"{name} of batch {batch}",
                f"y = {name}<hidden_size=128>(x, w, w)",
                x=floats(50, batch, 128),
                w=w,
            )


def resizes() -> Iterator[Case]:
    modes = {
        "nearest": 'mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"',
        "linear": 'mode="linear"',
        "linear with corners": 'mode="linear", coordinate_transformation_mode="align_corners"',
        "cubic": 'mode="cubic"',
    }
    for name, attributes in modes.items():
        text = f"y = Resize<{attributes}>(x, , s)"
        yield from in_a_network(case(f"Resize {name} by 2", text, x=floats(*IMAGE), s=[1, 1, 2.0, 2.0]))
        yield case(f"Resize {name} of masks by 8", text, x=floats(1, 21, 32, 32), s=[1, 1, 8.0, 8.0])
        yield case(f"Resize {name} of a photograph", text, x=floats(1, 3, 480, 640), s=[1, 1, 0.5, 0.5])
    for name in ["nearest", "linear"]:
        yield case(
            f"Resize {name} of sound",
            f"y = Resize<{modes[name]}>(x, , s)",
            x=floats(1, 9, 200),
            s=[1, 1, 300.0],
        )
    text = 'y = Resize<mode="linear", antialias=1>(x, , s)'
    yield case("Resize with antialiasing", text, x=floats(1, 3, 480, 640), s=[1, 1, 0.5, 0.5])
    grid = floats(1, 56, 56, 2, low=-1, high=1)
    yield from in_a_network(case("GridSample", "y = GridSample(x, g)", x=floats(*IMAGE), g=grid))
    yield case("AffineGrid", "y = AffineGrid(t, s)", t=floats(1, 2, 3), s=[1, 3, 256, 256])
    text = "r = Add(b, c); y = RoiAlign<output_height=7, output_width=7, sampling_ratio=2>(x, r, i)"
    yield case(
        "RoiAlign",
        text,
        x=floats(*IMAGE),
        b=floats(100, 4, low=0, high=20),
        c=[0, 0, 30.0, 30.0],
        i=[0] * 100,
    )


def movement() -> Iterator[Case]:
    transposes = {
        "to channels last": (IMAGE, [0, 2, 3, 1]),
        "of a photograph": ((1, 480, 640, 3), [0, 3, 1, 2]),
        "to a photograph": ((1, 3, 480, 640), [0, 2, 3, 1]),
        "of heads": ((1, 256, 12, 64), [0, 2, 1, 3]),
        "of keys": ((1, 256, 12, 64), [0, 2, 3, 1]),
    }
    for name, (shape, order) in transposes.items():
        yield case(f"Transpose {name}", f"y = Transpose<perm={order}>(x)", x=floats(*shape))
    x = floats(*IMAGE)
    text = "g = Reshape(x, a); t = Transpose<perm=[0, 2, 1, 3, 4]>(g); y = Reshape(t, b)"
    yield from in_a_network(
        case("Transpose as a channel shuffle", text, x=x, a=[1, 2, 32, 56, 56], b=list(IMAGE))
    )
    yield from in_a_network(case("Concat of channels", "y = Concat<axis=1>(x, x)", x=x), 128)
    yield case("Concat of columns", "y = Concat<axis=1>(a, b)", a=floats(50000, 1), b=floats(50000, 2))
    yield case("Split", "a, b = Split<axis=2, num_outputs=2>(x); y = Mul(a, b)", x=floats(*TOKENS))
    text = "y = Slice(x, b, e, a, s)"
    yield case("Slice of every other", text, x=x, b=[0, 0], e=[56, 56], a=[2, 3], s=[2, 2])
    yield case("Slice backwards", text, x=x, b=[-1], e=[-99], a=[3], s=[-1])
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield from in_a_network(case(f"Pad {mode}", f'y = Pad<mode="{mode}">(x, p)', x=x, p=[0, 0, 3, 3] * 2))
    for mode in ["DCR", "CRD"]:
        text = f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)'
        yield from in_a_network(case(f"DepthToSpace {mode}", text, x=x), 16)
    yield from in_a_network(case("SpaceToDepth", "y = SpaceToDepth<blocksize=2>(x)", x=x), 256)
    yield case("Expand of rows", "y = Expand(x, s)", x=floats(1, 1, 768), s=list(TOKENS))
    yield case("Expand of columns", "y = Expand(x, s)", x=floats(50000, 1), s=[50000, 4])
    yield case("Tile", "y = Tile(x, r)", x=floats(1, 64, 384), r=[1, 4, 2])
    yield case("Trilu", "y = Trilu(x)", x=floats(512, 512))
    yield case("Trilu of bool", "y = Trilu<upper=0>(x)", x=bools(1024, 1024))
    yield case("Col2Im", "y = Col2Im(x, i, b)", x=floats(1, 32 * 9, 54 * 54), i=[56, 56], b=[3, 3])
    yield case("ReverseSequence", "y = ReverseSequence(x, n)", x=floats(100, 8, 256), n=integers(8, low=1))


def indexing() -> Iterator[Case]:
    x = floats(*TOKENS)
    yield case(
        "Gather of embeddings", "y = Gather(w, i)", w=weights(8000, 768), i=integers(1, 256, high=8000)
    )
    yield case("Gather of columns", "y = Gather<axis=2>(x, i)", x=x, i=integers(512, high=768))
    yield case("Gather of elements", "y = Gather(x, i)", x=floats(50000), i=integers(100000, high=50000))
    for axis in [1, 2]:
        i = integers(*TOKENS, high=256)
        yield case(f"GatherElements over axis {axis}", f"y = GatherElements<axis={axis}>(x, i)", x=x, i=i)
        text = f'y = ScatterElements<axis={axis}, reduction="add">(x, i, x)'
        yield case(f"ScatterElements over axis {axis}", text, x=x, i=i)
    yield case("GatherND of rows", "y = GatherND(x, i)", x=floats(32, 32, 256), i=integers(1000, 2, high=32))
    yield case(
        "GatherND of elements", "y = GatherND(x, i)", x=floats(512, 512), i=integers(50000, 2, high=512)
    )
    rows = np.arange(0, 1000, 2).reshape(-1, 1)
    yield case("ScatterND of rows", "y = ScatterND(x, i, u)", x=floats(1000, 256), i=rows, u=floats(500, 256))
    yield case("OneHot", "y = OneHot(i, d, v)", i=integers(2000), d=100, v=[0.0, 1.0])
    yield case("NonZero", "y = NonZero(m)", m=bools(256, 256))
    yield case("Compress", "y = Compress<axis=0>(x, m)", x=floats(8400, 84), m=bools(8400))
    yield case("Unique", "y = Unique(x)", x=integers(20000, high=1000))
    boxes, scores = floats(1, 8400, 4, low=10, high=300), floats(1, 4, 8400, low=0, high=1)
    text = "y = NonMaxSuppression<center_point_box=1>(b, s, n, o, t)"
    yield case("NonMaxSuppression", text, b=boxes, s=scores, n=[100], o=[0.5], t=[0.9])
    yield case(
        "SoftmaxCrossEntropyLoss", "y = SoftmaxCrossEntropyLoss(x, t)", x=floats(*LOGITS), t=integers(8)
    )


def signals() -> Iterator[Case]:
    for length in [512, 400]:
        yield case(f"DFT of {length}", "y = DFT<onesided=1>(x)", x=floats(100, length, 1, low=-0.1, high=0.1))
    sound = floats(1, 16000, 1, low=-0.1, high=0.1)
    yield case("STFT", "w = HannWindow(n); y = STFT(x, s, w)", x=sound, s=160, n=512)
    for name in ["RandomNormalLike", "RandomUniformLike"]:
        yield replace(case(name, f"y = {name}(x)", x=floats(*TOKENS)), random=True)


def rarer() -> Iterator[Case]:
    x = floats(*TOKENS)
    for name in ["Identity", "Dropout", "Flatten"]:
        yield case(name, f"y = {name}(x)", x=x)
    yield case("Squeeze and Unsqueeze", "s = Squeeze(x, a); y = Unsqueeze(s, a)", x=x, a=[0])
    yield case("CastLike", "y = CastLike(x, t)", x=x, t=np.zeros(1, np.float16))
    yield case("CenterCropPad", "y = CenterCropPad<axes=[2, 3]>(x, s)", x=floats(*IMAGE), s=[48, 64])
    yield case("ConstantOfShape", "s = Shape(x); y = ConstantOfShape(s)", x=x)
    yield case("Range", "n = Size(x); y = Range(a, n, b)", x=x, a=0, b=1)
    yield case("EyeLike", "y = EyeLike(x)", x=floats(512, 512))
    yield case("Det", "y = Det(x)", x=floats(2000, 3, 3, low=0, high=1))
    yield case(
        "NegativeLogLikelihoodLoss", "y = NegativeLogLikelihoodLoss(x, t)", x=floats(*LOGITS), t=integers(8)
    )
    yield replace(case("Upsample", "y = Upsample(x, s)", x=floats(*IMAGE), s=[1, 1, 2.0, 2.0]), opset=9)
    yield replace(
        case(
            "Scatter",
            "y = Scatter<axis=1>(x, i, u)",
            x=x,
            i=np.zeros((1, 1, 768), np.int64),
            u=floats(1, 1, 768),
        ),
        opset=10,
    )
    yield replace(case("Swish", "y = Swish(x)", x=x), opset=24)
    cache, step = floats(1, 12, 1024, 64), floats(1, 12, 1, 64)
    yield replace(case("TensorScatter", "y = TensorScatter(c, u, i)", c=cache, u=step, i=[7]), opset=24)
    yield replace(case("CumProd", "y = CumProd(x, a)", x=floats(*TOKENS, low=0.99, high=1.01), a=2), opset=26)
    yield replace(case("BitCast", "y = BitCast<to=6>(x)", x=x), opset=26)
    regions = np.tile(np.array([0, 4, 4, 40, 40], np.float32), (50, 1))
    yield case("MaxRoiPool", "y = MaxRoiPool<pooled_shape=[7, 7]>(x, r)", x=floats(*IMAGE), r=regions)
    for name in ["Blackman", "Hamming"]:
        yield case(f"{name}Window", f"w = {name}Window(n); y = Mul(x, w)", x=x, n=768)
    text = "w = MelWeightMatrix(m, n, r, a, b); y = MatMul(x, w)"
    yield case("MelWeightMatrix", text, x=floats(1000, 201, low=0), m=80, n=400, r=16000, a=0.0, b=8000.0)
    text = "s = SplitToSequence<axis=1>(x, n); e = SequenceErase(s); y = ConcatFromSequence<axis=2>(e)"
    yield case("Sequences, split and joined", text, x=x, n=32)
    text = "s = SequenceConstruct(x, x); t = SequenceInsert(s, z); y = SequenceAt(t, i)"
    yield case("Sequences, built and read", text, x=x, z=x, i=2)
    yield from control_flow()
    yield from integer_products()
    randoms = {"Bernoulli": "y = Bernoulli(x)", "Multinomial": "y = Multinomial(x)"}
    for name in ["RandomNormal", "RandomUniform"]:
        randoms[name] = f"r = {name}<shape={list(LOGITS)}>(); y = Add(x, r)"
    for name, text in randoms.items():
        yield replace(case(name, text, x=floats(*LOGITS, low=0, high=1)), random=True)


def control_flow() -> Iterator[Case]:
    def branch(name: str) -> str:
        return f"g{name}() => (float[1, 256, 768] r{name}) {{r{name} = {name}(x)}}"

    text = f"y = If<then_branch={branch('Relu')}, else_branch={branch('Abs')}>(c)"
    yield case("If", text, x=floats(*TOKENS), c=bools(1))
    body = "g(int64 i, bool c, float[768] h) => (bool d, float[768] r) {d = Identity(c) r = Tanh(h)}"
    yield case(
        "Loop", f"l = Loop<body={body}>(n, t, x); y = Add(l, x)", n=256, t=np.array(True), x=floats(768)
    )
    body = "g(float[768] h, float[768] e) => (float[768] r) {s = Add(h, e) r = Tanh(s)}"
    yield case("Scan", f"y = Scan<body={body}, num_scan_inputs=1>(z, x)", z=floats(768), x=floats(256, 768))


def integer_products() -> Iterator[Case]:
    def codes(*shape: int) -> Random:
        return replace(integers(*shape, low=-60, high=60, dtype="int8"), is_weight=True)

    image, rows = integers(*IMAGE, dtype="uint8"), integers(128, 768, dtype="uint8")
    yield case("ConvInteger", "y = ConvInteger<pads=[1, 1, 1, 1]>(x, w)", x=image, w=codes(64, 64, 3, 3))
    # Powers of two leave runtimes no room to round differently.
    scales: dict[str, Operand] = {
        "s": 1.0,
        "t": 1024.0,
        "u": np.array(128, np.uint8),
        "z": np.array(0, np.int8),
    }
    operands = "(x, s, u, w, s, z, t, u)"
    yield case(
        "QLinearConv",
        f"y = QLinearConv<pads=[1, 1, 1, 1]>{operands}",
        x=image,
        w=codes(64, 64, 3, 3),
        **scales,
    )
    yield case("QLinearMatMul", f"y = QLinearMatMul{operands}", x=rows, w=codes(768, 768), **scales)


def all_cases() -> list[Case]:
    families = [functions, arithmetic, casts, reductions, normalisations, convolutions, pools, products]
    return [each for family in [*families, resizes, movement, indexing, signals, rarer] for each in family()]
