"""What a session tells of its model and its plan."""

import html
import os
from dataclasses import dataclass
from pathlib import Path

from ._arrays import onnx_type

Shape = list[int | str | None]


@dataclass(frozen=True)
class NodeArg:
    """An input, output or state. An extent is a number, a dim's name, or None."""

    name: str
    type: str
    shape: Shape


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Allocation:
    """What a plan will take, announced before it is allocated."""

    arenas: dict[str, int]
    """Bytes by device."""
    process_bytes: int | None
    """None if a tensor has no bound, and with an OpenCL device."""
    resident_weight_bytes: int
    streamed_weight_bytes: int
    device_bytes: int | None = None
    """All that is allocated on an OpenCL device."""

    @property
    def arena_bytes(self) -> int:
        return sum(self.arenas.values())


class Page:
    """A plan as one HTML page, which a notebook shows inline."""

    def __init__(self, text: str) -> None:
        self.html = text

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def describe_ports(ports: list[tuple[str, str, Shape]], declared: dict[str, Shape]) -> list[NodeArg]:
    """As in ONNX Runtime, an extent that is not known to be a number has the file's name for it."""
    described = []
    for name, dtype, shape in ports:
        if len(stated := declared.get(name, [])) == len(shape):
            shape = [
                known if isinstance(known, int) else said for known, said in zip(shape, stated, strict=True)
            ]
        described.append(NodeArg(name, onnx_type(dtype), shape))
    return described
