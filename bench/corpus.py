"""Makes the corpus of real models runnable: gives each its weights, inputs and expected outputs."""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

# The optional outside data. The models there hold graphs only.
DATA = Path(__file__).resolve().parents[2] / "shared"


def is_complete(folder: Path) -> bool:
    return (folder / "facts.json").exists()


def model_names(models_dir: Path) -> list[str]:
    """The models that are in `models_dir`, or can be made there."""
    folders = [*models_dir.glob("*/"), *DATA.glob("models/*/")]
    return sorted({folder.name for folder in folders if is_complete(folder)})


def cases(name: str) -> list[dict[str, int]]:
    """The dims of each data set. The first is the benchmark size."""
    dims: list[dict[str, int]] = json.loads((DATA / "models" / name / "facts.json").read_text())["cases"]
    return dims


def best_peer_arenas() -> dict[str, int]:
    """For each model, the less of what a perfect conventional planner and ONNX Runtime need."""
    path = DATA / "models/peers.csv"
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
    return {row["model"]: int(row["best_peer"]) for row in rows}


def materialise(models_dir: Path, names: list[str]) -> None:
    for name in names:
        if not is_complete(models_dir / name):
            print(f"Writing {models_dir / name}", file=sys.stderr, flush=True)
            tool = DATA / "tools/materialize.py"
            subprocess.run([sys.executable, tool, DATA / "models" / name, models_dir / name], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models_dir", type=Path)
    target: Path = parser.parse_args().models_dir
    materialise(target, model_names(target))
