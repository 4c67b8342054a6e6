"""Uses one library as its own manual does, on ONNX Runtime or on inlay, and stores what it gives."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], list[Any]]

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
TEXT = (
    "Memory is planned before the first kernel runs. Two tensors may share their bytes if they are never"
    " alive at the same time. Hello! The tide went out, and left the boats lying on their sides in the mud."
)


def status_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def piper(folder: Path) -> Work:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")))
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize(TEXT, steady)]


def rapidocr(folder: Path) -> Work:
    from rapidocr import RapidOCR
    from skimage import data

    engine, page = RapidOCR(), data.page()

    def read() -> list[Any]:
        results = [engine(image) for image in (page, page[:120], page.repeat(2, 0).repeat(2, 1))]
        return [np.array(part) for result in results for part in (result.txts, result.scores, result.boxes)]

    return read


def silero_vad(folder: Path) -> Work:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, speech = load_silero_vad(onnx=True), torch.from_numpy(np.load(folder / "speech.npy"))

    def detect() -> list[Any]:
        spans = [list(span.values()) for span in get_speech_timestamps(speech, model)]
        return [np.array(spans), model.audio_forward(speech, 16000).numpy()]

    return detect


def openwakeword(folder: Path) -> Work:
    from openwakeword.model import Model

    model, speech = Model(), (np.load(folder / "speech.npy") * 32767).astype(np.int16)
    return lambda: [np.array([list(scores.values()) for scores in model.predict_clip(speech)], np.float32)]


def optimum(folder: Path) -> Work:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    model = ORTModelForCausalLM.from_pretrained(folder / "smollm")
    prompt = AutoTokenizer.from_pretrained(SMOLLM)(TEXT, return_tensors="pt")
    return lambda: [model.generate(**prompt, min_new_tokens=64, max_new_tokens=64, do_sample=False).numpy()]


def minilm(folder: Path) -> Work:
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "minilm/model.onnx")
    random = np.random.default_rng(0)

    def embed() -> Any:
        ids = random.integers(1000, 30000, (random.integers(1, 65), random.integers(1, 257)))
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, feed)[0][-1, -1].copy()

    return lambda: [np.array([embed() for _ in range(100)])]


def tiny(folder: Path) -> Work:
    import onnxruntime

    session, feed = onnxruntime.InferenceSession(folder / "tiny.onnx"), {"x": np.ones((1, 8), np.float32)}

    def call() -> list[Any]:
        for _ in range(99_999):
            session.run(None, feed)
        return list(session.run(None, feed))

    return call


CASES = {case.__name__: case for case in (piper, rapidocr, silero_vad, openwakeword, optimum, minilm, tiny)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--memory", help="use inlay with this limit, or with none")
    arguments = parser.parse_args()
    import numpy.random  # noqa: F401
    import onnxruntime  # noqa: F401

    before = status_mib("VmRSS")
    if arguments.memory:
        import inlay

        inlay.replace_onnxruntime(memory=None if arguments.memory == "none" else arguments.memory)
    work = CASES[arguments.case](arguments.folder)
    results, seconds, peaks = [], [], []
    for _ in range(2):
        start = time.perf_counter()
        results += work()
        seconds.append(time.perf_counter() - start)
        peaks.append(status_mib("VmHWM"))
    np.savez(arguments.output, *results)
    print(json.dumps({"seconds": seconds, "before_mib": before, "peaks_mib": peaks}))


if __name__ == "__main__":
    main()
