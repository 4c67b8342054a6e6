import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Shape = list[int | str | None]
_Ports = list[tuple[str, str, _Shape]]

version: str

class WeightEncoding(enum.Enum):
    as_given = 0
    float16 = 1
    int8 = 2
    int4 = 3

class GraphOptions:
    memory_limit: int | None
    device_memory_limit: int | None
    memory_budget: int | None
    lean: bool
    fixed_dims: dict[str, int]
    max_dims: dict[str, int]
    min_dims: dict[str, int]
    dim_multiples: dict[str, int]
    state: dict[str, str]
    float16_state: bool
    last_position: set[str]
    weights: WeightEncoding
    threads: int
    def set_device(self, name: str, /) -> None: ...

class Termination:
    is_set: bool

class Runner:
    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        termination: Termination | None,
        buffers: dict[str, NDArray[Any]] | None,
    ) -> list[NDArray[Any]]: ...
    def inputs(self) -> _Ports: ...
    def outputs(self) -> _Ports: ...
    def states(self) -> _Ports: ...
    def fork(self, is_own: bool, /) -> Runner: ...
    def listen(
        self, receiver: Callable[[dict[str, int], int | None, int, int, int | None], None], /
    ) -> None: ...
    def has_memory_limit(self) -> bool: ...
    def plan_count(self) -> int: ...
    def summary(self) -> str: ...
    def page(self, title: str, /) -> str: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...
    def state(self, name: str, /) -> NDArray[Any]: ...
    def set_state(self, name: str, value: Any, /) -> None: ...
    def reset_state(self) -> None: ...
    def state_length(self) -> int: ...
    def truncate_state(self, length: int, /) -> None: ...

def parse_size(text: str, /) -> int: ...
def is_saved_plan(path: str, /) -> bool: ...
def open(
    path: str, options: GraphOptions, overrides: dict[str, int], is_saved_plan: bool, /
) -> tuple[Runner, dict[str, Any], dict[str, _Shape]]: ...
def pack(
    table: NDArray[np.int64], capacity: int | None, timeout: float | None, threads: int
) -> tuple[NDArray[np.int64], int, int, str, str]: ...
