import numpy as np
import pytest

import inlay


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
