import numpy as np
import pytest

import inlay
from models import parse


def remembering(path, **settings):
    return inlay.InferenceSession(path, state={"next": "kept"}, max_dims={"past": 12}, **settings)


def add(session, *values):
    (total,) = session.run(None, {"x": [[value, 0] for value in values]})
    return total[0, 0]


def test_state_is_neither_fed_nor_returned(history):
    session = remembering(history)
    listed = session.get_inputs(), session.get_outputs(), session.get_states()
    assert [[port.name for port in ports] for ports in listed] == [["x"], ["total"], ["kept"]]
    assert [add(session, 1), add(session, 2, 3, 4), add(session, 1, 1, 1, 1, 1), add(session, 5)] == [
        1,
        10,
        15,
        20,
    ]
    with pytest.raises(inlay.InvalidArgument, match="'kept' is state"):
        session.run(None, {"x": [[1, 1]], "kept": [[1, 1]]})
    with pytest.raises(inlay.InvalidArgument, match="capacity"):
        add(session, 1, 1, 1)
    assert session.state_length == 10
    session.truncate_state(2)
    assert session.get_state("kept").tolist() == [[1, 0], [2, 0]]
    session.reset_state()
    assert add(session, 7) == 7


def test_a_fork_goes_its_own_way(history):
    session = remembering(history)
    session.set_state("kept", [[100, 0]])
    fork = session.fork()
    assert [add(fork, 1), add(session, 2), add(fork, 1)] == [101, 102, 102]


def test_float16_state(history):
    session = remembering(history, float16_state=True)
    session.set_state("kept", np.array([[2049, 0]], np.float32))
    np.testing.assert_array_equal(session.get_state("kept"), np.array([[2048, 0]], np.float16), strict=True)


def test_only_the_last_position(scale):
    session = inlay.InferenceSession(scale, last_position="twice")
    assert session.run(["twice"], {"x": [[1, 1, 1], [2, 2, 2]]})[0].tolist() == [[4, 4, 4]]


def test_a_scatter_past_the_end_leaves_the_cache_whole(write):
    model = parse("""(float[1, 4, 1] kept, float[1, 2, 1] x, int64[1] at) => (float[1, 4, 1] next, float y) {
      next = TensorScatter(kept, x, at)  y = ReduceSum<keepdims = 0>(next) }""")
    model.opset_import[0].version = 24
    session = inlay.InferenceSession(write(model), state={"next": "kept"})
    assert session.run(None, {"x": [[[1], [2]]], "at": [1]}) == [3]
    with pytest.raises(inlay.InvalidArgument, match="index 4 is outside"):
        session.run(None, {"x": [[[5], [5]]], "at": [3]})
    assert session.get_state("kept").ravel().tolist() == [0, 1, 2, 0]


SLICED = """(float[b, 1] kept, float[b, 1] x, int64[1] end) => (float[?, ?] next, float[?, ?] y) {
  zero = Constant<value_ints = [0]>()  sum = Add(kept, x)
  next = Slice(sum, zero, end)  y = Concat<axis = 0>(x, x) }"""


@pytest.mark.parametrize("dims", [None, {"b": 2}])
def test_a_concat_elsewhere_makes_no_state_grow(write, dims):
    session = inlay.InferenceSession(write(SLICED), state={"next": "kept"}, dims=dims)
    for _ in range(2):
        session.run(None, {"x": [[1], [2]], "end": [2]})
    assert (session.state_length, session.get_state("kept").tolist()) == (0, [[2], [4]])


def test_a_next_value_must_keep_a_fixed_dim(write):
    session = inlay.InferenceSession(write(SLICED), state={"next": "kept"}, dims={"b": 2})
    with pytest.raises(inlay.InvalidArgument, match="its next value cannot be"):
        session.run(None, {"x": [[1], [2]], "end": [1]})


def test_an_empty_branch_stays_empty_for_other_readers(write):
    model = """(float[p] kept, float[1] x, bool c) => (float[?] next, float[?] y) {
      next = If(c) <then_branch = grow () => (float[?] a) { a = Concat<axis = 0>(kept, x) },
        else_branch = drop () => (float[?] b) { z = Constant<value_ints = [0]>()  b = Slice(kept, z, z) }>
      y = Concat<axis = 0>(next, x) }"""
    session = inlay.InferenceSession(write(model), state={"next": "kept"}, max_dims={"p": 4})
    assert [len(session.run(None, {"x": [1], "c": c})[0]) for c in (True, True, False)] == [2, 3, 1]


def test_state_can_be_read_after_a_refused_first_run(history):
    session = remembering(history)
    with pytest.raises(inlay.InvalidArgument):
        session.run(None, {"x": [1]})
    assert session.get_state("kept").shape == (0, 2)
