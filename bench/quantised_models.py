"""Folders with a model and its data sets, as the tools that quantise and fetch models write them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from runtimes import read_inputs

Array = NDArray[Any]
# The ending of a quantised corpus model's name.
KINDS = ["dynamic", "qdq", "qlinear", "q4", "q4a8", "fp16"]
# How far a real model's result may be from ONNX Runtime's, as a share of its norm.
REAL_LIMITS = {
    "distilbert_fp16": 0.005,
    "resnet18_qdq": 0.04,
    "smollm2_nbits": 0.12,
    "smollm2_genai_int4": 0.12,
    "minilm_quantized": 0.25,
}


def read_results(data_set: Path, prefix: str = "output") -> list[Array]:
    count = len(list(data_set.glob(f"{prefix}_*.pb")))
    tensors = (onnx.load_tensor(str(data_set / f"{prefix}_{number}.pb")) for number in range(count))
    return [onnx.numpy_helper.to_array(tensor) for tensor in tensors]


def name_of_dim(dim: Any, unnamed: str) -> str | None:
    """As inlay calls it. None for a fixed one."""
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return None
    return unnamed if dim.dim_param in ("", "?", "-1", "None") else str(dim.dim_param)


@dataclass
class Model:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def sets(self) -> list[Path]:
        return sorted(self.folder.glob("test_data_set_*"))

    @property
    def kind(self) -> str:
        return self.name.rpartition("_")[2]

    @property
    def is_quantised(self) -> bool:
        """And in a way whose results there is a rule for."""
        return self.name in REAL_LIMITS or (self.kind in KINDS and (self.sets[0] / "float_0.pb").exists())

    @property
    def is_float(self) -> bool:
        return self.name not in REAL_LIMITS and self.kind not in [*KINDS, "quantized"]

    @property
    def file_bytes(self) -> int:
        """With its external weights."""
        return sum(path.stat().st_size for path in self.folder.glob("model.onnx*"))

    @cached_property
    def ports(self) -> tuple[dict[str, list[str | None]], list[str]]:
        """By input, the name of each dim that is not fixed; and the names of the outputs."""
        graph = onnx.load(self.onnx, load_external_data=False).graph
        inputs = {
            port.name: [
                name_of_dim(dim, f"{port.name}[{axis}]")
                for axis, dim in enumerate(port.type.tensor_type.shape.dim)
            ]
            for port in graph.input
        }
        return inputs, [port.name for port in graph.output]

    def dims(self, data_set: Path) -> dict[str, int]:
        """Without those that are sums of others, which inlay works out."""
        dims: dict[str, int] = {}
        for name, array in read_inputs(data_set).items():
            for dim, extent in zip(self.ports[0][name], array.shape, strict=True):
                # An input of a branch that is not taken may be empty, whatever its dims are called.
                if dim and "+" not in dim:
                    dims[dim] = max(extent, dims.get(dim, 0))
        return dims

    def bounds(self) -> dict[str, int]:
        cases = [self.dims(data_set) for data_set in self.sets]
        return {name: max(case[name] for case in cases) for name in cases[0]}

    def decoding_set(self, scratch: Path) -> Path | None:
        """For a decoder with a cache, a set of one token. If it has none, one is written into `scratch`."""
        names = list(self.ports[0])
        past = next((name for name in names if name.startswith("past")), None)
        if not past or "input_ids" not in names:
            return None
        for data_set in self.sets:
            if read_inputs(data_set)["input_ids"].shape[-1] == 1:
                return data_set
        feed = read_inputs(self.sets[0])
        for name, length in (
            ("input_ids", 1),
            ("position_ids", 1),
            ("attention_mask", feed[past].shape[-2] + 1),
        ):
            if name in feed:
                feed[name] = np.ascontiguousarray(feed[name][:, :length])
        for number, name in enumerate(names):
            onnx.save_tensor(onnx.numpy_helper.from_array(feed[name], name), scratch / f"input_{number}.pb")
        return scratch


def models_in(folders: list[Path]) -> dict[str, Model]:
    """By name. Of two with one name, that in the earlier folder."""
    models: dict[str, Model] = {}
    for folder in folders:
        for path in sorted(folder.glob("*/test_data_set_0/output_0.pb")):
            models.setdefault(path.parents[1].name, Model(path.parents[1]))
    return models
