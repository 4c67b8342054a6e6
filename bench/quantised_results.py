"""Judges the results of quantised models, and measures what --weights costs a float model."""

import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from loading import MIB
from memory import print_row
from quantised_models import REAL_LIMITS, Array, Model, read_results
from runtimes import InlayError, dim_flags, inlay_json, inlay_run

MODES = ["default", "bounded", "lean", "saved", "streamed"]
ENCODINGS = ["float16", "int8", "int4"]
MOST_REFUSALS = 8


def distance(a: Array, b: Array | float = 0) -> float:
    """Euclidean. Infinite if an element is not finite."""
    length = float(np.linalg.norm((a.astype(np.float64) - b).ravel()))
    return length if math.isfinite(length) else math.inf


def share_of_limit(model: Model, ours: Array, peer: Array, exact: Array | None) -> float:
    """At most 1 for an output that matches. `exact` is the float model's, which only a corpus model has."""
    if ours.shape != peer.shape:
        return math.inf
    if exact is None:
        rules = [(peer, REAL_LIMITS[model.name] * distance(peer))]
    elif model.kind == "fp16":
        rules = [(exact, 2 * distance(peer, exact) + 1e-3 * distance(exact))]
    else:
        rules = [(exact, 1.25 * distance(peer, exact))]
        if model.kind == "q4":
            rules.append((peer, 1e-3 * distance(peer)))
        if model.kind == "q4a8":
            rules.append((peer, distance(peer, exact) / 4))
    # An output that the quantised part does not reach would otherwise have to be exact.
    return max(distance(ours, reference) / (limit + 1e-6) for reference, limit in rules)


def run_and_read(binary: Path, file: Path, sets: list[Path], *flags: object) -> tuple[Any, list[list[Array]]]:
    """The JSON object, and the outputs for each set."""
    data = [part for data_set in sets for part in ("--data", data_set)]
    with tempfile.TemporaryDirectory() as folder:
        # The command compares element by element, which says nothing of a quantised model.
        answer = inlay_run(binary, file, *data, *flags, "--repeat", 0, "--tolerance", 1e30, "--save", folder)
        count = len(answer["sets"][0]["outputs"])
        return answer, [
            [np.load(f"{folder}/{index}/output_{number}.npy") for number in range(count)]
            for index in range(len(sets))
        ]


def least_memory(binary: Path, model: Model, data_set: Path) -> int:
    """Each part of a model that is planned during the run states its need only when a run gets there."""
    command = [
        str(binary),
        "run",
        str(model.onnx),
        "--data",
        str(data_set),
        "--threads",
        "1",
        "--repeat",
        "0",
    ]
    limit = 1
    for _ in range(MOST_REFUSALS):
        process = subprocess.run(
            [*command, "--json", "--memory", str(limit)], capture_output=True, text=True, check=False
        )
        answer = json.loads(process.stdout or "{}")
        if "arena_bytes" in answer:
            return limit
        if "needed_bytes" not in answer:
            break
        limit = int(answer["needed_bytes"])
    raise InlayError(f"exit status {process.returncode} from {' '.join(command)}: {process.stderr}")


def outputs_in(mode: str, binary: Path, model: Model) -> list[list[Array]]:
    if mode == "streamed":
        return [
            run_and_read(
                binary, model.onnx, [each], "--threads", 1, "--memory", least_memory(binary, model, each)
            )[1][0]
            for each in model.sets
        ]
    if mode == "saved":
        with tempfile.TemporaryDirectory() as folder:
            plan = Path(folder) / "model.inlay"
            inlay_json(binary, "compile", model.onnx, *dim_flags("--max", model.bounds()), "--output", plan)
            return run_and_read(binary, plan, model.sets)[1]
    flags = dim_flags("--max", model.bounds()) if mode == "bounded" else ["--lean"] if mode == "lean" else []
    return run_and_read(binary, model.onnx, model.sets, *flags)[1]


def worst_share(mode: str, binary: Path, model: Model) -> float:
    shares = []
    for data_set, outputs in zip(model.sets, outputs_in(mode, binary, model), strict=True):
        exact = read_results(data_set, "float")
        for number, (ours, peer) in enumerate(zip(outputs, read_results(data_set), strict=True)):
            shares.append(share_of_limit(model, ours, peer, exact[number] if exact else None))
    return max(shares)


def report_matches(binary: Path, models: list[Model], modes: list[str]) -> bool:
    print_row(["Model", *(mode.capitalize() for mode in modes)])
    print_row(["---"] + ["---:"] * len(modes))
    all_match = True
    for model in models:
        cells = []
        for mode in modes:
            try:
                share = worst_share(mode, binary, model)
                cells.append(f"{share:.2f}" + ("" if share <= 1 else " (WRONG)"))
            except InlayError:
                share = math.inf
                cells.append("DID NOT RUN")
            all_match &= share <= 1
        print_row([model.name, *cells])
    print("\nEach figure is the highest distance over its limit, of all outputs and sets. Up to 1 matches.")
    return all_match


def accuracy_cells(binary: Path, model: Model, flags: list[str]) -> list[str]:
    answer, outputs = run_and_read(binary, model.onnx, model.sets, *flags)
    pairs = [(ours[0], read_results(each)[0]) for ours, each in zip(outputs, model.sets, strict=True)]
    error = math.hypot(*(distance(*pair) for pair in pairs)) / math.hypot(*(distance(b) for _, b in pairs))
    agrees = np.concatenate([np.ravel(a.argmax(-1) == b.argmax(-1)) for a, b in pairs])
    has_scores = "logits" in model.ports[1][0] or pairs[0][1].ndim == 2
    top = f"{agrees.sum()} of {agrees.size}" if has_scores else ""
    return [f"{answer['weight_bytes'] / MIB:.1f}", f"{error:.2g}", top]


def report_accuracy(binary: Path, models: list[Model]) -> bool:
    print_row(["Model", "`--weights`", "Weights MiB", "Distance", "Same top class or token"])
    print_row(["---", "---"] + ["---:"] * 3)
    all_ran = True
    for model in models:
        for encoding in ["", *ENCODINGS]:
            try:
                cells = accuracy_cells(binary, model, ["--weights", encoding] if encoding else [])
            except InlayError:
                cells, all_ran = ["DID NOT RUN", "", ""], False
            print_row([model.name, encoding, *cells])
    print("\nThe distance is that of the first output from the float result, over its norm, in all sets.")
    return all_ran
