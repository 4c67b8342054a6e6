"""Plans the corpus with each technique turned off in turn, and prints the arenas as a Markdown table."""

import sys
from statistics import geometric_mean
from typing import Any

import corpus
from runtimes import INLAY, dim_flags, inlay_json

VARIANTS = {
    "File's order": ["--order", "file"],
    "No search": ["--disable", "search"],
    "No concat in place": ["--disable", "concat"],
    "Nothing in place": ["--disable", "inplace"],
    "No views": ["--disable", "views"],
    "No attention": ["--disable", "attention"],
    "No prologues": ["--disable", "prologues"],
    "No pad folding": ["--disable", "padding"],
    "Hidden layers whole": ["--disable", "hidden"],
    "No fusion": ["--disable", "fusion"],
}
MOST_ON_ANY_MODEL = 1.10
MOST_IN_THE_MEAN = 0.85
MOST_OVER_THE_BOUND = 1.01
MOST_PLAN_MS = 1000


def plan(name: str, flags: list[str]) -> dict[str, Any]:
    """At the model's benchmark size, on one thread. Planning needs no weights."""
    model = corpus.DATA / "models" / name / "model.onnx"
    return inlay_json(
        INLAY, "plan", model, "--threads", 1, *dim_flags("--dim", corpus.cases(name)[0]), *flags
    )


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_target(what: str, figure: float, most: float) -> None:
    print(f"- {what}: {figure:.4g} (at most {most}: {'met' if figure <= most else 'MISSED'}).")


def main() -> int:
    peers = corpus.best_peer_arenas()
    if not peers:
        print(f"There are no models in {corpus.DATA / 'models'}.", file=sys.stderr)
        return 1
    print_row(["Model", "Plan ms", "Default", *VARIANTS])
    print_row(["---"] + ["---:"] * (len(VARIANTS) + 2))
    defaults = []
    ratios = []
    for name, peer in peers.items():
        defaults.append(plan(name, []))
        plans = [defaults[-1], *(plan(name, flags) for flags in VARIANTS.values())]
        ratios.append([each["arena_bytes"] / peer for each in plans])
        print_row([name, f"{defaults[-1]['plan_ms']:.0f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print_row(["Geometric mean", "", *(f"{mean:.2f}" for mean in means)])
    print()
    print_target("Highest ratio", max(row[0] for row in ratios), MOST_ON_ANY_MODEL)
    print_target("Geometric mean", means[0], MOST_IN_THE_MEAN)
    over_bound = max(each["arena_bytes"] / each["lower_bound_bytes"] for each in defaults)
    print_target("Highest arena over its own lower bound", over_bound, MOST_OVER_THE_BOUND)
    print_target("Longest planning in ms", max(each["plan_ms"] for each in defaults), MOST_PLAN_MS)
    return 0


if __name__ == "__main__":
    sys.exit(main())
