"""examples/generate.cpp, beside ONNX Runtime without a cache."""

import os
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from models import parse, random

GENERATE = os.environ.get("INLAY_GENERATE")
pytestmark = pytest.mark.skipif(not GENERATE, reason="the examples are not built")

DECODER = """(int64[batch, seq] input_ids, float[batch, 1, past, 8] "past.0.key")
    => (float[batch, seq, 50] logits, float[batch, 1, all, 8] "present.0.key") {
  one = Constant<value_ints = [1]>()
  x = Gather(table, input_ids)  new = Unsqueeze(x, one)
  "present.0.key" = Concat<axis = 2>("past.0.key", new)
  keys = Squeeze("present.0.key", one)  seen = ReduceSum(keys, one)
  mixed = Mul(x, seen)  logits = MatMul(mixed, head) }"""
PROMPT = [3, 14, 15, 9, 26, 5, 35]


@pytest.fixture
def decoder(write):
    model = parse(DECODER)
    for name, weights in [("table", random(50, 8)), ("head", random(8, 50, seed=1))]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return write(model)


def generate(*arguments):
    text = " ".join(map(str, PROMPT))
    return subprocess.run([GENERATE, *map(str, arguments)], input=text, capture_output=True, text=True)


def test_a_prompt_in_pieces(decoder, tmp_path):
    peer, tokens = onnxruntime.InferenceSession(decoder), list(PROMPT)
    for _ in range(12):
        feed = {"input_ids": [tokens], "past.0.key": np.zeros((1, 1, 0, 8), np.float32)}
        tokens.append(int(peer.run(["logits"], feed)[0][0, -1].argmax()))
    assert generate(decoder, "--piece", 3, "--save", tmp_path / "plan").returncode == 0
    for model in ([decoder, "--piece", 3], [tmp_path / "plan"]):
        result = generate(*model, "--tokens", 12)
        assert list(map(int, result.stdout.split())) == tokens[len(PROMPT) :]
        assert "from 1 plan" in result.stderr


def test_a_full_cache_is_an_error(decoder):
    result = generate(decoder, "--context", 10, "--tokens", 12)
    assert result.returncode == 2 and "capacity" in result.stderr
