import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import inlay
from models import random

X = random(4, 3)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[::-1, ::-1],
        random(8, 9)[::2, ::3],
        np.broadcast_to(X[0], (4, 3)),
        X.astype(">f4"),
        read_only(X),
        unaligned(X),
        X[:0],
        X.tolist(),
        list(X),
        memoryview(X),
        np.ma.array(X),
        inlay.OrtValue.ortvalue_from_numpy(X),
    ],
)
def test_any_layout_is_read(scale, x):
    (twice,) = inlay.InferenceSession(scale).run(["twice"], {"x": x})
    wanted = 2 * np.asarray(X if isinstance(x, inlay.OrtValue) else x, np.float32)
    np.testing.assert_array_equal(twice, wanted, strict=True)


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("name", ["float", "double", "float16", "bfloat16", "bool", *INTEGERS])
def test_each_type_goes_in_and_comes_out(write, name):
    session = inlay.InferenceSession(write(f"({name}[2, 3] x) => ({name}[3, 2] y) {{ y = Transpose(x) }}"))
    dtype = {"float": np.float32, "bfloat16": ml_dtypes.bfloat16}.get(name, name)
    x = np.arange(6).reshape(2, 3).astype(dtype)
    assert session.get_inputs()[0].type == f"tensor({name})"
    for given in (x, np.asfortranarray(x), x.tolist()):
        np.testing.assert_array_equal(session.run(None, {"x": given})[0], x.T, strict=True)


@pytest.mark.parametrize("value", [3, 3.0, np.int64(3), np.int8(3), np.array(3), np.array(3, np.longlong)])
def test_scalars(write, value):
    (y,) = inlay.InferenceSession(write("(int64 x) => (int64 y) { y = Neg(x) }")).run(None, {"x": value})
    np.testing.assert_array_equal(y, np.array(-3), strict=True)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.zeros(2, np.int64), "must be int32, not int64"),
        (np.zeros(2, np.float32), "must be int32, not float32"),
        ([1, 2.5], "cannot hold 2.5"),
        ([1, 2**40], f"cannot hold {2**40}"),
        ([[1], [1, 2]], "is no array"),
        (["1", "2"], "must be int32, not str"),
        (None, "not NoneType"),
    ],
)
def test_nothing_is_misread(write, value, message):
    session = inlay.InferenceSession(write("(int32[2] x) => (int32[2] y) { y = Neg(x) }"))
    with pytest.raises(inlay.InvalidArgument, match=f"input 'x' .*{message}"):
        session.run(None, {"x": value})


@pytest.mark.parametrize(("form", "is_copied"), [(np.array, False), (read_only, False), (np.flip, True)])
def test_only_what_must_be_is_copied(write, form, is_copied):
    session = inlay.InferenceSession(write("(float[n] x) => (float[1] y) { y = ReduceSum(x) }"))
    x = form(np.ones(1 << 20, np.float32))
    tracemalloc.start()
    (y,) = session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y == x.size and (peak >= x.nbytes) == is_copied


def test_results_belong_to_the_caller(write):
    session = inlay.InferenceSession(
        write("(float[4, 3] x) => (float[4, 3] x, float[4, 3] y) { y = Neg(x) }")
    )
    x = X.copy()
    same, negated = session.run(None, {"x": x})
    np.testing.assert_array_equal(x, X)
    x[:] = 0
    session.run(["x"], {"x": x})
    del session
    np.testing.assert_array_equal([same, negated], [X, -X])
    assert all(result.flags.owndata and result.flags.writeable for result in (same, negated))


@pytest.mark.parametrize(("name", "x"), [("uint64", [2**64 - 1, 1]), ("int64", [2**53 + 1, 1.0])])
def test_large_integers_in_a_list_stay_exact(write, name, x):
    session = inlay.InferenceSession(write(f"({name}[2] x) => ({name}[2] y) {{ y = Identity(x) }}"))
    assert session.run(None, {"x": x})[0].tolist() == x
