"""Runs a sentence encoder with real weights from one bounded plan, and compares it with ONNX Runtime."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

from runtimes import INLAY, ORT_VERSION, InlayError, inlay_run, ort_session

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_SENTENCES = 4
MOST_TOKENS = 256

SENTENCES = [
    "Memory is planned before the first kernel runs.",
    "Two tensors may share their bytes if they are never alive at the same time.",
    "The tide went out, and left the boats lying on their sides in the mud of the harbour.",
    "Hello!",
]
PAGE = " ".join(SENTENCES * 8)
BATCHES = [[""], SENTENCES[:1], SENTENCES, [PAGE[:500], SENTENCES[2]], [PAGE], [PAGE, *SENTENCES[:3]]]


def tokenise(tokenizer: CompiledTokenizer, sentences: list[str]) -> dict[str, Any]:
    """Cut to the bound, and padded to the longest sentence."""
    rows = tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(MOST_TOKENS))
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def write_data_set(folder: Path, session: Any, inputs: dict[str, Any]) -> None:
    folder.mkdir()
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, inputs), strict=True))
    for kind, tensors in (("input", inputs), ("output", outputs)):
        for index, (name, array) in enumerate(tensors.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), str(folder / f"{kind}_{index}.pb"))


def run_both(binary: Path, model: Path, batches: list[dict[str, Any]]) -> dict[str, Any]:
    session = ort_session(model, threads=1, dims={})
    flags: list[object] = ["--max", f"batch_size={MOST_SENTENCES}", "--max", f"sequence_length={MOST_TOKENS}"]
    with tempfile.TemporaryDirectory() as scratch:
        for index, inputs in enumerate(batches):
            folder = Path(scratch, str(index))
            write_data_set(folder, session, inputs)
            flags += ["--data", folder]
        return inlay_run(binary, model, *flags)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run minilm", description=__doc__)
    parser.add_argument("--inlay", type=Path, default=INLAY, help="the binary to check")
    binary: Path = parser.parse_args().inlay

    model = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    print(f"The model is {model}", file=sys.stderr)
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    batches = [tokenise(tokenizer, sentences) for sentences in BATCHES]
    try:
        result = run_both(binary, model, batches)
    except InlayError as error:
        sys.exit(str(error))

    print(f"| Sentences | Tokens | Arena bytes | Largest difference from ORT {ORT_VERSION} | Matches |")
    print("| ---: | ---: | ---: | ---: | --- |")
    for inputs, run in zip(batches, result["sets"], strict=True):
        sentences, tokens = inputs["input_ids"].shape
        difference = max(output["largest_difference"] for output in run["outputs"])
        verdict = "yes" if run["matches"] else "NO"
        print(f"| {sentences} | {tokens} | {run['arena_bytes']:,} | {difference:.1e} | {verdict} |")
    print(f"\nPlans: {result['plans']}. Tensors allocated during a run: {result['dynamic_tensors']}.")
    return 0 if result["matches"] and result["plans"] == 1 and result["dynamic_tensors"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
