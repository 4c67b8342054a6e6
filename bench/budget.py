"""Times lean plans beside the default ones, tries hard budgets, and plots the trade-off."""

import argparse
import json
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib import pyplot, ticker

import corpus
from loading import MIB, run_measured
from memory import print_row, print_target
from runtimes import INLAY, dim_flags, inlay_json, inlay_run

TURN_MS = 100
# A busy host can be slow for seconds on end, so a small model gets more turns.
LEAST_SECONDS = 15
PLOTTED = ["mobilenet_v2", "resnet50", "unet"]
POINTS_IN_A_CURVE = 8
HARD_BUDGETS = [
    ("unet", {"batch": 1, "height": 1024, "width": 1024}, 256 * MIB),
    ("mobilenet_v2", {"batch": 1}, MIB),
]


def time_in_turns(
    folder: Path, variants: list[list[object]], turns: int, least_seconds: float = LEAST_SECONDS
) -> list[dict[str, Any]]:
    """For each variant's flags its last result, with the time of its quickest turn: noise only ever adds."""
    arguments = [folder / "model.onnx", "--data", folder / "test_data_set_0", "--threads", 1]
    runs = max(1, round(TURN_MS / inlay_run(INLAY, *arguments)["median_ms"]))
    rounds: list[list[dict[str, Any]]] = []
    end = time.monotonic() + least_seconds
    while len(rounds) < turns or time.monotonic() < end:
        rounds.append([inlay_run(INLAY, *arguments, "--repeat", runs, *flags) for flags in variants])
    return [
        {**results[-1], "median_ms": min(each["median_ms"] for each in results)}
        for results in zip(*rounds, strict=True)
    ]


def compare_lean(models_dir: Path, names: list[str], turns: int) -> bool:
    peers = corpus.best_peer_arenas()
    print_row(
        [
            "Model",
            "Lean arena bytes",
            "Over best peer",
            "Default ms",
            "Lean ms",
            "Ratio",
            "Estimate",
            "Plan ms",
        ]
    )
    print_row(["---"] + ["---:"] * 7)
    shares, slowdowns, plan_times, all_match = [], [], [], True
    for name in names:
        plain, lean = time_in_turns(models_dir / name, [[], ["--lean"]], turns)
        shares.append(lean["arena_bytes"] / peers[name])
        slowdowns.append(lean["median_ms"] / plain["median_ms"])
        plan_times.append(lean["plan_ms"])
        all_match &= lean["matches"]
        print_row(
            [
                name if lean["matches"] else f"{name} (WRONG RESULT)",
                f"{lean['arena_bytes']:,}",
                f"{shares[-1]:.2f}",
                f"{plain['median_ms']:.1f}",
                f"{lean['median_ms']:.1f}",
                f"{slowdowns[-1]:.2f}",
                f"{lean.get('trade_off', {}).get('relative_time', 1):.2f}",
                f"{lean['plan_ms']:.0f}",
            ]
        )
    print()
    print_target("Arena over the best peer's, geometric mean", geometric_mean(shares), 0.33)
    print_target("Arena over the best peer's, highest", max(shares), 0.75)
    print_target("Time over the default plan's, geometric mean", geometric_mean(slowdowns), 1.15)
    print_target("Time over the default plan's, highest", max(slowdowns), 1.35)
    print_target("Longest planning in ms", max(plan_times), 5000)
    return all_match


def run_hard_budgets(models_dir: Path) -> None:
    print()
    print_row(["Model", "Dims", "Budget MiB", "Arena MiB", "Weights and I/O MiB", "Peak resident MiB"])
    print_row(["---", "---"] + ["---:"] * 4)
    for name, dims, budget in HARD_BUDGETS:
        flags = [
            *dim_flags("--dim", dims),
            "--budget",
            str(budget),
            "--threads",
            "1",
            "--repeat",
            "0",
            "--json",
        ]
        output, resident, _ = run_measured([str(INLAY), "run", str(models_dir / name / "model.onnx"), *flags])
        plan = json.loads(output)
        sizes = [budget, plan["arena_bytes"], plan["weight_bytes"] + plan["io_bytes"], resident * MIB]
        print_row(
            [
                name,
                ", ".join(f"{dim} {value}" for dim, value in dims.items()),
                *(f"{size / MIB:.2f}" for size in sizes),
            ]
        )


def plot(models_dir: Path, path: Path, turns: int) -> None:
    peers = corpus.best_peer_arenas()
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "inlay", "font.size": 9})
    figure, panels = pyplot.subplots(1, len(PLOTTED), figsize=(10, 3.1), layout="constrained")
    for name, panel in zip(PLOTTED, panels, strict=True):
        model = models_dir / name / "model.onnx"
        dims = dim_flags("--dim", corpus.cases(name)[0])
        sweep = inlay_json(INLAY, "plan", model, "--threads", 1, "--sweep", *dims)["sweep"]
        picks = sorted(
            {round(i * (len(sweep) - 1) / (POINTS_IN_A_CURVE - 1)) for i in range(POINTS_IN_A_CURVE)}
        )
        budgets: list[list[object]] = [["--budget", sweep[pick]["arena_bytes"]] for pick in picks]
        *curve, lean = time_in_turns(models_dir / name, [*budgets, ["--lean"]], turns)
        panel.plot(
            [each["arena_bytes"] / MIB for each in curve],
            [each["median_ms"] for each in curve],
            "o-",
            label="--budget",
        )
        panel.plot(lean["arena_bytes"] / MIB, lean["median_ms"], "D", label="--lean")
        panel.axvline(peers[name] / MIB, color="grey", linestyle=":", label="best peer's arena")
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        panel.set(title=name, xlabel="arena, MiB", ylabel="time on one thread, ms")
        panel.set_ylim(0, 1.1 * max(each["median_ms"] for each in curve))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False, loc="lower left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> int:
    """Fails if a result is wrong. Times never fail it."""
    parser = argparse.ArgumentParser(prog="bench/run budget", description=__doc__)
    parser.add_argument("models", nargs="*", help="compare only these, and skip the hard budgets")
    parser.add_argument("--models-dir", type=Path, required=True, help="where the runnable models are kept")
    parser.add_argument("--turns", type=int, default=3, help="how often each plan has a turn, at least")
    parser.add_argument(
        "--plot", type=Path, help="draw time against arena in this SVG file, and nothing else"
    )
    arguments = parser.parse_args()
    known = list(corpus.best_peer_arenas())
    if not known or not set(arguments.models) <= set(known):
        parser.error(f"the models in {corpus.DATA / 'models'} are: {', '.join(known) or 'none'}")
    corpus.materialise(arguments.models_dir, arguments.models or known)
    if arguments.plot:
        plot(arguments.models_dir, arguments.plot, arguments.turns)
        return 0
    all_match = compare_lean(arguments.models_dir, arguments.models or known, arguments.turns)
    if not arguments.models:
        run_hard_budgets(arguments.models_dir)
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
