import numpy as np
import onnx
import onnxruntime
import pytest

import inlay
from models import random


def test_memory_by_its_address(scale):
    session = inlay.InferenceSession(scale)
    x, twice = random(2, 3), np.zeros((2, 3), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("negated")
    binding.bind_output("twice", "cpu", 0, onnx.TensorProto.FLOAT, twice.shape, twice.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(twice, 2 * x)
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [-x, 2 * x])
    assert binding.get_outputs()[1].data_ptr() == twice.ctypes.data
    # A later run must not write a buffer that is no longer bound.
    session.run(["negated"], {"x": x + 1})
    np.testing.assert_array_equal(twice, 2 * x)


@pytest.mark.parametrize("runtime", [inlay, onnxruntime])
def test_an_output_may_replace_its_input(write, runtime):
    session = inlay.InferenceSession(write("(float[3, 3] x) => (float[3, 3] y) { y = Transpose(x) }"))
    value = runtime.OrtValue.ortvalue_from_numpy(random(3, 3))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(value.numpy(), random(3, 3).T)


def test_bad_bindings(scale):
    session = inlay.InferenceSession(scale)
    binding = session.io_binding()
    binding.bind_cpu_input("x", random(2, 3))
    with pytest.raises(inlay.InvalidArgument, match="no output is bound"):
        session.run_with_iobinding(binding)
    for shape, dtype, message in [((3, 2), np.float32, "but its buffer"), ((2, 3), np.int32, "of float32")]:
        binding.bind_ortvalue_output("twice", inlay.OrtValue.ortvalue_from_shape_and_type(shape, dtype))
        with pytest.raises(inlay.InvalidArgument, match=message):
            session.run_with_iobinding(binding)
    with pytest.raises(inlay.InvalidArgument, match="last run failed"):
        binding.get_outputs()
    with pytest.raises(inlay.Unsupported, match="cuda"):
        binding.bind_output("twice", "cuda")
    with pytest.raises(inlay.InvalidArgument, match="needs an address"):
        binding.bind_input("x", "cpu", 0, np.float32, (2, 3), 0)
