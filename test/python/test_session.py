"""What libraries call on ONNX Runtime's session, compared with that session."""

import pickle
from types import MappingProxyType

import numpy as np
import onnx
import onnxruntime
import pytest

import inlay
from models import SCALE, parse, random


def ports(listed):
    return [(port.name, port.type, port.shape) for port in listed]


def test_results_are_the_peers(network):
    feed = {"x0": random(5, 1024)}
    (ours,) = inlay.InferenceSession(network).run(None, feed)
    (theirs,) = onnxruntime.InferenceSession(network).run(None, feed)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_ports_and_metadata_are_the_peers(write):
    model = parse("""(double[n, ?, 3] x, bool flag) => (double[rows, ?, ?] y, int64[?] shape, bool same) {
      y = Neg(x)  shape = Shape(x)  same = Identity(flag) }""")
    model.producer_name, model.domain, model.doc_string, model.model_version = (
        "maker",
        "org.example",
        "A model",
        7,
    )
    model.graph.doc_string = "A graph"
    onnx.helper.set_model_props(model, {"character": "中\n文"})
    ours, theirs = (runtime.InferenceSession(write(model)) for runtime in (inlay, onnxruntime))
    assert ports(ours.get_inputs()) == ports(theirs.get_inputs())
    assert ports(ours.get_outputs()) == ports(theirs.get_outputs())
    for field, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), field)
    assert ours.get_modelmeta().custom_metadata_map == {"character": "中\n文"}


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_model_is_a_path_or_bytes(scale, form):
    model = form(scale)
    session = inlay.InferenceSession(model)
    assert session._model_path == (None if isinstance(model, bytes) else str(scale))
    assert session.run(["twice"], {"x": [[1, 2, 3]]})[0].tolist() == [[2, 4, 6]]


def test_outputs_come_in_the_order_asked_for(scale):
    session = inlay.InferenceSession(scale)
    feed = MappingProxyType({"x": [[1, 1, 1]]})
    for names, wanted in [
        (None, [2, -1]),
        ([], [2, -1]),
        (("negated", "twice"), [-1, 2]),
        (["negated"], [-1]),
    ]:
        assert [array[0, 0] for array in session.run(names, feed)] == wanted
    first, second = session.run(["twice", "twice"], feed)
    assert np.array_equal(first, second) and not np.shares_memory(first, second)


def test_an_output_whose_shape_depends_on_data(write):
    session = inlay.InferenceSession(write("(float[n] x) => (int64[1, ?] y) { y = NonZero(x) }"))
    results = [session.run(None, {"x": x})[0] for x in ([0, 1, 2], [0, 0, 0], [5] * 9)]
    assert [y.tolist() for y in results] == [[[1, 2]], [[]], [list(range(9))]]


def test_options_that_mean_nothing_here_are_accepted(scale):
    options = inlay.SessionOptions()
    options.graph_optimization_level = inlay.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = inlay.ExecutionMode.ORT_PARALLEL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    inlay.set_default_logger_severity(3)
    providers = [
        "CUDAExecutionProvider",
        ("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"}),
    ]
    session = inlay.InferenceSession(scale, options, providers, None, disabled_optimizers=["ConstantFolding"])
    assert session.get_providers() == inlay.get_available_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert inlay.get_device() == "CPU"
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session.set_providers(["CUDAExecutionProvider"])


def test_a_free_dim_can_be_overridden(scale):
    options = inlay.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    options.add_free_dimension_override_by_name("not_in_this_model", 2)
    with pytest.raises(inlay.InvalidArgument, match="batch = 2"):
        inlay.InferenceSession(scale, options).run(None, {"x": random(1, 3)})


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "lacks the input 'x'"),
        (None, {"y": 1}, "no input 'y'; it has 'x'"),
        (None, {"x": [[1, 2, 3]], 5: 1}, "no input 5"),
        (["thrice"], {"x": [[1, 2, 3]]}, "no output 'thrice'; it has 'negated', 'twice'"),
        (None, {"x": [[1, 2]]}, "axis 1 must be 3"),
        (None, {"x": [1, 2, 3]}, "of rank 2"),
        (None, {"x": np.zeros((1,) * 20, np.float32)}, "20"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_the_session_usable(scale, names, feed, message):
    session = inlay.InferenceSession(scale)
    with pytest.raises(inlay.InvalidArgument, match=message):
        session.run(names, feed)
    assert session.run(None, {"x": [[1, 2, 3]]})[1].tolist() == [[-1, -2, -3]]


def test_arguments_of_the_wrong_kind(scale):
    session = inlay.InferenceSession(scale)
    for call in [
        lambda: session.run("twice", {"x": [[1, 2, 3]]}),
        lambda: session.run(None, [[1, 2, 3]]),
        lambda: session.run(None, None),
        lambda: session.run(None, {}, 1),
        lambda: session.on_allocation(3),
        lambda: inlay.InferenceSession(5),
        lambda: inlay.InferenceSession(scale, "options"),
        lambda: inlay.InferenceSession(scale, state="twice=x"),
        lambda: inlay.InferenceSession(scale, memroy="1GB"),
        lambda: inlay.InferenceSession(scale, max_dims={"batch": 1.5}),
    ]:
        with pytest.raises(TypeError):
            call()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "lots"}, "memory: 'lots' is not a size"),
        ({"memory": -1}, "memory: '-1'"),
        ({"weights": "int3"}, "not 'int3'"),
        ({"dims": {"btach": 1}}, "no input has a dim 'btach'; there are 'batch'"),
        ({"device": "tpu0"}, "tpu0"),
        ({"threads": -1}, "-1"),
    ],
)
def test_bad_settings(scale, settings, message):
    with pytest.raises(ValueError, match=message):
        inlay.InferenceSession(scale, **settings)


def test_bad_models(tmp_path, write):
    with pytest.raises(inlay.InvalidArgument, match="absent.onnx"):
        inlay.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(inlay.InvalidArgument, match="^the model's bytes: "):
        inlay.InferenceSession(parse(SCALE).SerializeToString()[:30])
    with pytest.raises(inlay.Unsupported, match="Frobnicate"):
        inlay.InferenceSession(write("(float[1] x) => (float[1] y) { y = Frobnicate(x) }"))


def test_names_that_are_no_utf8():
    model = (
        parse("(float[1] xQ) => (float[1] y) { y = Neg(xQ) }").SerializeToString().replace(b"xQ", b"x\xff")
    )
    session = inlay.InferenceSession(model)
    assert session.run(None, {session.get_inputs()[0].name: [1]})[0] == -1
    with pytest.raises(inlay.InvalidArgument, match=r"x\\xff"):
        session.run(None, {})


def test_an_error_crosses_to_another_process():
    error = pickle.loads(pickle.dumps(inlay.NotEnoughMemory("too small", 5)))
    assert (str(error), error.needed_bytes) == ("too small", 5)
