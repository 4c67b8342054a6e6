"""What only inlay has: limits, bounds, summaries, saved plans and the packer."""

import html
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import inlay
from models import layers, parse, random

MIB = 1 << 20


def test_the_summary_is_the_commands(network):
    session = inlay.InferenceSession(network, max_dims={"batch": 8}, memory="24MiB", threads=1)
    flags = ["--max", "batch=8", "--memory", "24MiB", "--threads", "1", "--json"]
    printed = json.loads(subprocess.check_output(["inlay", "plan", network, *flags]))
    assert session.summary | {"plan_ms": 0} == printed | {"plan_ms": 0}
    assert printed["streamed_weight_bytes"] > 0


def test_a_refusal_gives_the_least_size(network):
    with pytest.raises(inlay.NotEnoughMemory, match="the least that will do") as refusal:
        inlay.InferenceSession(network, dims={"batch": 1}, memory="1MiB")
    least = inlay.InferenceSession(network, dims={"batch": 1}, memory=refusal.value.needed_bytes)
    feed = {"x0": random(1, 1024)}
    np.testing.assert_array_equal(least.run(None, feed), inlay.InferenceSession(network).run(None, feed))


@pytest.mark.parametrize("form", ["args[0]", "model"])
def test_the_limit_holds_for_changing_shapes(script, network, form):
    added = script(
        f"""
        def status(field):
            return next(int(line.split()[1]) << 10 for line in open("/proc/self/status") if field in line)
        x, model = np.ones((300, 1024), np.float32), open(args[0], "rb").read()
        before = status("VmRSS")
        import inlay
        session = inlay.InferenceSession({form}, memory="24MiB")
        for batch in range(1, 300, 13):
            session.run(None, dict(x0=x[: batch * 7 % 300]))
        print(status("VmHWM") - before)
        """,
        network,
    )
    assert 4 * MIB < int(added) <= 24 * MIB


def test_a_result_whose_shape_depends_on_data_is_held_once(script, write):
    added = script(
        """
        status = lambda field: int(open("/proc/self/status").read().split(field)[1].split()[0]) << 10
        before = status("VmRSS:")
        import inlay
        session = inlay.InferenceSession(args[0], memory="64MiB")
        first, = session.run(None, dict(shape=[10 << 20], x=1))
        print(status("VmHWM:") - before)
        second, = session.run(None, dict(shape=[10 << 20], x=2))
        del session
        second += first
        assert first.all() and first.max() == 1 and second.min() == 3
        """,
        write("(int64[1] shape, float x) => (float[?] y) { y = Expand(x, shape) }"),
    )
    assert 40 * MIB < int(added) <= 64 * MIB


def test_free_dims_share_plans(scale):
    session = inlay.InferenceSession(scale)
    for batch in [*range(100, 0, -1), *range(101)]:
        x = random(batch, 3)
        np.testing.assert_array_equal(session.run(None, {"x": x}), [2 * x, -x])
    # 100 itself, 0, 1 and 2, and the bounds from 4 to 128.
    assert session.plan_count == 10


@pytest.mark.parametrize("memory", [None, "128MiB"])
@pytest.mark.parametrize("is_late", [False, True], ids=["an input's shape", "a shape that is data"])
@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="the kernel does not count reads")
def test_a_new_shape_reads_no_weight_again(write, memory, is_late):
    model = layers(width=512, count=4)
    if is_late:
        spread = parse("(float[1, 1] x, int64[2] shape) => (float[?, ?] x0) { x0 = Expand(x, shape) }").graph
        model.graph.node.insert(0, spread.node[0])
        model.graph.input.pop()
        model.graph.input.extend(spread.input)
    session = inlay.InferenceSession(write(model), memory=memory)

    def bytes_read(rows):
        before = int(Path("/proc/self/io").read_text().split()[1])
        session.run(None, {"x": [[1]], "shape": [rows, 512]} if is_late else {"x0": random(rows, 512)})
        return int(Path("/proc/self/io").read_text().split()[1]) - before

    assert bytes_read(5) >= 4 * MIB
    assert max(map(bytes_read, [1, 40, 300])) < MIB


def test_the_other_planning_options(network):
    def summary(**settings):
        return inlay.InferenceSession(network, dims={"batch": 4096}, **settings).summary

    plain = summary()
    assert summary(lean=True)["arena_bytes"] < plain["arena_bytes"]
    assert summary(budget="4MiB")["arena_bytes"] <= 4 * MIB < plain["arena_bytes"]
    assert summary(weights="int8")["weight_bytes"] < 0.3 * plain["weight_bytes"]


def test_a_receiver_hears_before_the_run(network):
    session = inlay.InferenceSession(network, device="sim0", max_dims={"batch": 2})
    heard = []
    session.on_allocation(heard.append)
    for _ in range(2):
        session.run(None, {"x0": random(2, 1024)})
    (allocation,) = heard
    assert allocation.arenas["sim0"] > 0
    assert allocation.arena_bytes == session.summary["arena_bytes"]
    assert allocation.process_bytes == session.summary["process_bytes"]


def test_weights_stream_to_an_opencl_device(network):
    try:
        session = inlay.InferenceSession(network, device="opencl0", device_memory="1MiB")
    except inlay.InvalidArgument as reason:
        pytest.skip(str(reason))
    heard = []
    session.on_allocation(heard.append)
    feed = {"x0": random(2, 1024)}
    (result,) = session.run(None, feed)
    (expected,) = inlay.InferenceSession(network).run(None, feed)
    assert abs(result - expected).max() <= 1e-4 * abs(expected).max()
    assert heard[0].device_bytes <= MIB < heard[0].streamed_weight_bytes


@pytest.mark.parametrize(
    ("receiver", "error"),
    [(lambda session: 1 / 0, ZeroDivisionError), (lambda session: session.summary, inlay.InvalidArgument)],
)
@pytest.mark.parametrize("memory", [None, "64MiB"])
def test_a_receivers_error_ends_the_run(scale, receiver, error, memory):
    session = inlay.InferenceSession(scale, memory=memory, dims={"batch": 1})
    stop = session.on_allocation(lambda _: receiver(session))
    with pytest.raises(error):
        session.run(None, {"x": random(1, 3)})
    stop()
    assert session.run(None, {"x": [[1, 2, 3]]})[0].tolist() == [[2, 4, 6]]


def test_a_saved_plan(network, tmp_path):
    session = inlay.InferenceSession(network, max_dims={"batch": 4})
    plan = tmp_path / "network.inlay"
    session.save(plan)
    feed = {"x0": random(3, 1024)}
    for saved in (inlay.InferenceSession(plan, memory="20MiB"), inlay.InferenceSession(plan.read_bytes())):
        np.testing.assert_array_equal(saved.run(None, feed), session.run(None, feed))
        assert saved.get_inputs() == session.get_inputs()
    with pytest.raises(inlay.InvalidArgument, match="lean needs the ONNX file"):
        inlay.InferenceSession(plan, lean=True)


def test_saving_fixes_a_free_dim(scale, tmp_path):
    session = inlay.InferenceSession(scale)
    with pytest.raises(inlay.InvalidArgument, match="nothing sets the dim 'batch'"):
        session.save(tmp_path / "plan")
    for batch in (1, 5):
        session.run(None, {"x": random(batch, 3)})
    with pytest.raises(inlay.InvalidArgument):
        session.run(None, {"x": random(77, 4)})
    session.save(tmp_path / "plan")
    saved = inlay.InferenceSession(tmp_path / "plan")
    assert saved.get_inputs()[0].shape == [5, 3]
    np.testing.assert_array_equal(saved.run(["negated"], {"x": random(5, 3)})[0], -random(5, 3))
    with pytest.raises(inlay.InvalidArgument, match="5"):
        saved.run(None, {"x": random(6, 3)})


def test_the_page(scale, tmp_path):
    page = inlay.InferenceSession(scale, dims={"batch": 1}).page()
    page.save(tmp_path / "page.html")
    framed = page._repr_html_()
    assert framed.count("<") == 2
    assert html.unescape(framed.split('srcdoc="')[1].split('"')[0]) == (tmp_path / "page.html").read_text()
    assert "scale.onnx" in page.html


def test_the_packer():
    placement = inlay.pack(np.array([0, 1, 2], np.uint8), [2, 3, 4], [512, 1024, 512])
    assert (placement.height, placement.lower_bound, placement.status) == (1536, 1536, "optimal")
    assert placement.offsets.tolist() in ([0, 512, 0], [1024, 0, 1024])
    assert sorted(inlay.pack(0, 1, [1, 1], alignment=64).offsets) == [0, 64]
    assert inlay.pack([], [], []).height == 0
    refused = inlay.pack([0, 0], [1, 1], [600, 600], capacity="1KiB", timeout=5)
    assert not refused.fits and "1200" in refused.reason
    for arguments in [([0], [1, 2], [1]), ([0], [1], [0.5]), ([0], [1], [-1]), (0, 1, 1)]:
        with pytest.raises(inlay.InvalidArgument):
            inlay.pack(*arguments)
