"""Holds real models with their state inside against ONNX Runtime with the state fed back by hand."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from memory import print_row
from quantised_models import REAL_LIMITS, Array, read_results
from quantised_results import distance, run_and_read
from runtimes import INLAY, dim_flags, ort_session, read_inputs

GENERATE = INLAY.parents[1] / "examples/generate"
TOKENS = 64
# "The capital of France is", and Whisper's "transcribe English, without timestamps".
SMOLLM_PROMPT = [504, 3575, 282, 4649, 314]
WHISPER_PROMPT = [50258, 50259, 50359, 50363]
FLOAT_LIMIT = 2e-4

Step = tuple[dict[str, Array], Array]


def greedy_steps(model: Path, prompt: list[int], encoded: Array | None = None) -> Iterator[Step]:
    """ONNX Runtime's inputs without the cache, and its logits, for each token."""
    session = ort_session(model, 1, {}, exact=True)
    shapes = {port.name: port.shape for port in session.get_inputs()}
    cache = {name: np.zeros((1, shapes[name][1], 0, 64), np.float32) for name in shapes if "past" in name}
    tokens, past = prompt, 0
    for _ in range(TOKENS):
        known = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": np.arange(past, past + len(tokens))[None],
            "use_cache_branch": np.array([past > 0]),
            "encoder_hidden_states": np.asarray(encoded),
        }
        feed = {name: value for name, value in known.items() if name in shapes}
        logits, *presents = session.run(None, feed | cache)
        for port, present in zip(session.get_outputs()[1:], presents, strict=True):
            # A merged decoder gives an empty tensor for what has not changed.
            if present.size:
                cache[port.name.replace("present", "past_key_values")] = present
        yield feed, logits
        tokens, past = [int(logits[0, -1].argmax())], past + len(tokens)


def tokens_match(model: Path, prompt: list[int], encoded: Array | None = None) -> tuple[str, bool]:
    wanted = [str(logits[0, -1].argmax()) for _, logits in greedy_steps(model, prompt, encoded)]
    with tempfile.TemporaryDirectory() as folder:
        # A merged decoder takes several tokens only in its first run.
        piece = 3 if encoded is None else len(prompt)
        flags = ["--context", "448", "--piece", str(piece), "--tokens", str(TOKENS)]
        if encoded is not None:
            np.save(f"{folder}/encoded.npy", encoded)
            flags += ["--encoded", f"{folder}/encoded.npy"]
        subprocess.run([GENERATE, model, *flags, "--save", f"{folder}/plan"], check=True)
        runs = [
            subprocess.run(
                [GENERATE, file, *flags], input=" ".join(map(str, prompt)), capture_output=True, text=True
            )
            for file in [model, Path(folder, "plan")]
        ]
    equal = min(sum(a == b for a, b in zip(run.stdout.split(), wanted, strict=False)) for run in runs)
    has_one_plan = all("from 1 plan" in run.stderr for run in runs)
    text = f"{equal} of {TOKENS} tokens are equal, from {'one plan' if has_one_plan else 'SEVERAL PLANS'}"
    return text, equal == TOKENS and has_one_plan


def steps_match(model: Path, steps: list[Step], limit: float, *flags: object) -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        sets = [Path(folder, str(index)) for index in range(len(steps))]
        for data_set, (feed, _) in zip(sets, steps, strict=True):
            data_set.mkdir()
            for number, (name, value) in enumerate(feed.items()):
                onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data_set / f"input_{number}.pb")
        _, results = run_and_read(INLAY, model, sets, *flags)
    ours = np.concatenate([outputs[0].ravel() for outputs in results])
    wanted = np.concatenate([result.ravel() for _, result in steps])
    error = distance(ours, wanted) / distance(wanted)
    return f"{len(steps)} steps differ by {error:.2g} of their norm (at most {limit})", error <= limit


def logits_match(folder: Path) -> tuple[str, bool]:
    model = folder / "model.onnx"
    bounds = {"sequence_length": len(SMOLLM_PROMPT), "past_sequence_length": 128}
    if "genai" in folder.name:
        bounds["total_sequence_length"] = 128
    flags = ["--state", "present.*=past_key_values.*", "--dim", "batch_size=1", *dim_flags("--max", bounds)]
    return steps_match(model, list(greedy_steps(model, SMOLLM_PROMPT)), REAL_LIMITS[folder.name], *flags)


def detector_matches(models: Path) -> tuple[str, bool]:
    model = models / "silero_vad/model.onnx"
    session = ort_session(model, 1, {})
    state, steps = np.zeros((2, 1, 128), np.float32), []
    for frame in read_inputs(models / "faster_whisper_vad/test_data_set_0")["input"]:
        feed = {"input": frame[None], "sr": np.array(16000, np.int64)}
        probability, state = session.run(None, feed | {"state": state})
        steps.append((feed, probability))
    return steps_match(model, steps, FLOAT_LIMIT, "--state", "stateN=state")


def print_matches(models: Path) -> bool:
    encoded = read_results(models / "whisper_encoder/test_data_set_0")[0]
    results = {
        **{
            name: tokens_match(models / name / "model.onnx", SMOLLM_PROMPT)
            for name in ["smollm2_optimum", "smollm2_genai_fp32"]
        },
        "whisper_decoder_merged": tokens_match(
            models / "whisper_decoder_merged/model.onnx", WHISPER_PROMPT, encoded
        ),
        **{name: logits_match(models / name) for name in ["smollm2_genai_int4", "smollm2_nbits"]},
        "silero_vad": detector_matches(models),
    }
    print_row(["Model", "Against ONNX Runtime"])
    print_row(["---", "---"])
    for name, (text, matches) in results.items():
        print_row([name, text if matches else f"{text}: MISSED"])
    return all(matches for _, matches in results.values())
