"""Language models with their cache as state: results, and speed and size beside GenAI and llama.cpp."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from generation_gguf import make_q4_0
from generation_match import GENERATE, print_matches
from loading import MIB, run_measured
from memory import print_row, print_target
from runtimes import INLAY, dim_flags
from turns import hardware

PARTS = ["match", "position", "speed", "limit"]
PROMPT = 512
TOKENS = 128
CONTEXT = PROMPT + 16
LIMIT_MIB = 48
GENAI = [sys.executable, str(Path(__file__).with_name("generation_peer.py"))]


@dataclass
class Figures:
    prompt_ms: float
    token_ms: float
    mib: float


def best_in_turns(runs: dict[str, Callable[[], Figures]], turns: int) -> dict[str, Figures]:
    """Noise only adds time, so each time is the least, and each size the most."""
    seen = [{name: run() for name, run in runs.items()} for _ in range(turns)]
    return {
        name: Figures(
            min(turn[name].prompt_ms for turn in seen),
            min(turn[name].token_ms for turn in seen),
            max(turn[name].mib for turn in seen),
        )
        for name in runs
    }


def generate(model: Path, prompt: int, tokens: int, *flags: object) -> Figures:
    command = ["/usr/bin/time", "-f", "%M", GENERATE, model, "--tokens", tokens, *flags]
    ids = " ".join(str(100 + i) for i in range(prompt))
    process = subprocess.run(list(map(str, command)), input=ids, capture_output=True, text=True, check=True)
    prompt_ms, token_ms = map(float, re.findall(r"([\d.]+) ms", process.stderr))
    return Figures(prompt_ms, token_ms, int(process.stderr.split()[-1]) / 1024)


def run_inlay(model: Path, *flags: object) -> Figures:
    short, long = generate(model, 1, TOKENS, *flags), generate(model, PROMPT, 1, *flags)
    return Figures(long.prompt_ms, short.token_ms, max(short.mib, long.mib))


def run_genai(folder: Path, threads: int) -> Figures:
    sizes = {"threads": threads, "context": CONTEXT, "prompt": PROMPT, "tokens": TOKENS}
    output, mib, _ = run_measured([*GENAI, str(folder), *(f"--{name}={n}" for name, n in sizes.items())])
    return Figures(**json.loads(output), mib=mib)


def run_llama(llama_bin: Path, model: Path, threads: int) -> Figures:
    command = [llama_bin / "llama-bench", "-m", model, "-p", PROMPT, "-n", TOKENS, "-t", threads, "-r", 1]
    output, mib, _ = run_measured([*map(str, command), "-o", "json"])
    prompt, tokens = (test["avg_ns"] / 1e6 for test in json.loads(output))
    return Figures(prompt, tokens / TOKENS, mib)


def read_speed(size: int, threads: int) -> float:
    """In GB/s, of a buffer that is read again and again, as weights are."""
    parts = np.array_split(np.ones(size // 4, np.uint32), threads)
    repeats = 20

    def read(part: np.typing.NDArray[np.uint32]) -> None:
        for _ in range(repeats):
            part.max()

    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(read, parts))
            seconds.append(time.perf_counter() - start)
    return size * repeats / min(seconds) / 1e9


def print_speed(folder: Path, llama_bin: Path, turns: int) -> None:
    model = folder / "model.onnx"
    weights = (folder / "model.onnx.data").stat().st_size
    loaded, python_mib, _ = run_measured(GENAI)
    print_row(["Threads", "Runtime", "Tokens a second", f"{PROMPT}-token prompt, ms", "Process, MiB"])
    print_row(["---:", "---", "---:", "---:", "---:"])
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        q4_0 = make_q4_0(llama_bin, Path(scratch))
        for threads in [1, 2]:
            runs: dict[str, Callable[[], Figures]] = {
                "inlay": partial(run_inlay, model, "--context", CONTEXT, "--threads", threads),
                "ONNX Runtime GenAI": partial(run_genai, folder, threads),
                "llama.cpp": partial(run_llama, llama_bin, q4_0, threads),
            }
            results[threads] = best_in_turns(runs, turns)
            for name, each in results[threads].items():
                figures = [1e3 / each.token_ms, each.prompt_ms, each.mib]
                print_row([str(threads), name, *(f"{figure:.0f}" for figure in figures)])
    print(f"\nGenAI {json.loads(loaded)['version']} takes {python_mib:.0f} MiB with Python before any model.")
    for threads, by_runtime in results.items():
        ours, genai, llama = by_runtime.values()
        print(f"\nOn {threads}:")
        print_target("A token over the faster peer's", ours.token_ms / min(genai.token_ms, llama.token_ms), 1)
        print_target("The prompt", ours.prompt_ms / min(genai.prompt_ms, llama.prompt_ms), 1.1)
        print_target(
            "The process over the smaller one's", ours.mib / min(genai.mib - python_mib, llama.mib), 1
        )
        ours_speed, most = weights / ours.token_ms / 1e6, read_speed(weights, threads)
        print(
            f"- Decoding reads {ours_speed:.0f} GB/s of weights: {ours_speed / most:.0%} of {most:.0f} GB/s."
        )


def print_limit(model: Path, turns: int) -> None:
    print_row(["Threads", "Cache", "Limit", "Tokens a second", "Time over no limit", "Process, MiB"])
    print_row(["---:", "---", "---", "---:", "---:", "---:"])
    with tempfile.TemporaryDirectory() as scratch:
        for threads in [1, 2]:
            runs: dict[str, Callable[[], Figures]] = {}
            for bits, limit in [(32, []), (32, ["--memory", LIMIT_MIB]), (16, ["--memory", LIMIT_MIB])]:
                plan = Path(scratch, f"{bits}-{len(limit)}.inlay")
                flags = ["--context", PROMPT, "--cache-bits", bits, "--threads", threads, *limit]
                subprocess.run([GENERATE, model, *map(str, flags), "--save", plan], check=True)
                name = f"float{bits} | {f'{LIMIT_MIB} MiB' if limit else 'None'}"
                # The last token fills the cache.
                runs[name] = partial(generate, plan, 1, PROMPT, "--threads", threads)
            results = best_in_turns(runs, turns)
            free_ms = next(iter(results.values())).token_ms
            for name, each in results.items():
                figures = [f"{1e3 / each.token_ms:.0f}", f"{each.token_ms / free_ms:.2f}", f"{each.mib:.1f}"]
                print_row([str(threads), name, *figures])
    print(f"\nThe target is {LIMIT_MIB} MiB in at most 1.6 times the time.")


def token_at(model: Path, position: int, threads: int) -> Figures:
    flags = [*dim_flags("--dim", {"batch": 1, "seq": 1, "past": position}), "--max", "past=2048"]
    command = [INLAY, "run", model, "--state", "present.*=past.*", *flags, "--threads", threads]
    output, mib, _ = run_measured([*map(str, command), "--repeat", "50", "--json"])
    answer = json.loads(output)
    print(f"The cache has room for {answer['state_bytes'] / MIB:.0f} MiB.", file=sys.stderr)
    return Figures(0, answer["median_ms"], mib)


def print_position(model: Path, turns: int) -> None:
    for threads in [1, 2]:
        runs: dict[str, Callable[[], Figures]] = {
            str(position): partial(token_at, model, position, threads) for position in [10, 2000]
        }
        early, late = best_in_turns(runs, turns).values()
        times = f"{early.token_ms:.2f} and {late.token_ms:.2f} ms"
        print(f"On {threads}: {times}, {early.mib:.0f} and {late.mib:.0f} MiB")
        print_target("Position 2,000 over position 10", late.token_ms / early.token_ms, 1.3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a folder for each real model")
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--models-dir", type=Path, required=True, help="with llama_kv")
    parser.add_argument("--llama-bin", type=Path, help="the folder with llama-bench, for the part speed")
    arguments = parser.parse_args()
    parts = arguments.part or PARTS
    if "speed" in parts and not arguments.llama_bin:
        parser.error("speed needs --llama-bin; conda-forge's package llama.cpp has the programs")
    smollm = arguments.folder / "smollm2_genai_int4"
    matches = "match" not in parts or print_matches(arguments.folder)
    if "position" in parts:
        print_position(arguments.models_dir / "llama_kv/model.onnx", arguments.turns)
    if "speed" in parts:
        print_speed(smollm, arguments.llama_bin, arguments.turns)
    if "limit" in parts:
        print_limit(smollm / "model.onnx", arguments.turns)
    print(f"\n{hardware()}.")
    return 0 if matches else 1


if __name__ == "__main__":
    sys.exit(main())
