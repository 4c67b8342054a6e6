"""Starting inlay and ONNX Runtime."""

import json
import subprocess
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort

INLAY = Path(__file__).resolve().parents[1] / "build/bin/inlay"
ORT_VERSION: str = ort.__version__


class InlayError(Exception):
    """inlay gave no result. It has said why on standard error."""


def inlay_json(binary: Path, subcommand: str, *arguments: object) -> dict[str, Any]:
    """The JSON object of `inlay plan` or `inlay run`, also if the outputs differ."""
    command = [str(binary), subcommand, *map(str, arguments), "--json"]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    result: dict[str, Any] = json.loads(process.stdout or "{}")
    if "arena_bytes" not in result:
        raise InlayError(f"exit status {process.returncode} from {' '.join(command)}")
    return result


def inlay_run(binary: Path, *arguments: object) -> dict[str, Any]:
    return inlay_json(binary, "run", *arguments)


def dim_flags(flag: str, dims: dict[str, int]) -> list[str]:
    return [part for name, value in dims.items() for part in (flag, f"{name}={value}")]


def read_inputs(data_set: Path) -> dict[str, Any]:
    tensors = [onnx.load_tensor(str(path)) for path in data_set.glob("input_*.pb")]
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def ort_session(model: Path, threads: int, dims: dict[str, int], exact: bool = False) -> Any:
    """With every optimisation on, and told `dims` beforehand. If `exact`, its 8-bit sums never saturate."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    for name, value in dims.items():
        options.add_free_dimension_override_by_name(name, value)
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
