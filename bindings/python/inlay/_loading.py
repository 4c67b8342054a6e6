"""From a path or bytes, and inlay's options, to a runner."""

import operator
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _core
from ._errors import Error, InvalidArgument
from ._reports import Shape

Model = str | bytes | bytearray | memoryview | os.PathLike[str]
Size = int | str


class Settings(TypedDict, total=False):
    """inlay's own options, which docs/python.md describes."""

    memory: Size | None
    threads: int | None
    budget: Size | None
    lean: bool
    dims: Mapping[str, int] | None
    max_dims: Mapping[str, int] | None
    min_dims: Mapping[str, int] | None
    dim_multiples: Mapping[str, int] | None
    state: Mapping[str, str] | None
    float16_state: bool
    last_position: str | Iterable[str] | None
    weights: Literal["int8", "int4", "float16"] | None
    device: str | None


def parse_size(option: str, size: Size | None) -> int | None:
    if size is None:
        return None
    try:
        return _core.parse_size(str(size))
    except InvalidArgument as error:
        raise InvalidArgument(f"{option}: {error}") from None


def _dims(option: str, dims: Mapping[str, int] | None) -> dict[str, int]:
    try:
        return {name: operator.index(value) for name, value in (dims or {}).items()}
    except (AttributeError, TypeError):
        raise TypeError(f"{option} must be a dict from names to whole numbers, not {dims!r}") from None


def graph_options(settings: Settings) -> _core.GraphOptions:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(
            f"there is no option '{min(unknown)}'; inlay's own are {', '.join(Settings.__annotations__)}"
        )
    options = _core.GraphOptions()
    options.memory_limit = parse_size("memory", settings.get("memory"))
    options.memory_budget = parse_size("budget", settings.get("budget"))
    options.threads = operator.index(settings.get("threads") or 0)
    options.lean = bool(settings.get("lean"))
    options.fixed_dims = _dims("dims", settings.get("dims"))
    options.max_dims = _dims("max_dims", settings.get("max_dims"))
    options.min_dims = _dims("min_dims", settings.get("min_dims"))
    options.dim_multiples = _dims("dim_multiples", settings.get("dim_multiples"))
    options.state = dict(settings.get("state") or {})
    options.float16_state = bool(settings.get("float16_state"))
    last = settings.get("last_position") or ()
    options.last_position = {last} if isinstance(last, str) else set(last)
    if (weights := settings.get("weights")) is not None:
        if weights not in ("int8", "int4", "float16"):
            raise InvalidArgument(f"weights must be 'int8', 'int4' or 'float16', not {weights!r}")
        options.weights = _core.WeightEncoding[weights]
    if (device := settings.get("device")) not in (None, "cpu"):
        options.set_device(str(device))
    return options


Opened = tuple[_core.Runner, dict[str, Any], dict[str, Shape]]


def _open_file(path: str, settings: Settings, overrides: dict[str, int]) -> Opened:
    options = graph_options(settings)
    is_saved_plan = path.endswith(".inlay") or _core.is_saved_plan(path)
    for option, value in settings.items():
        if is_saved_plan and option not in ("memory", "threads") and value not in (None, False, "cpu"):
            raise InvalidArgument(
                f"{option} needs the ONNX file: {path} is a saved plan, which is not planned again"
            )
    return _core.open(path, options, overrides, is_saved_plan)


def open_model(model: Model, settings: Settings, overrides: dict[str, int]) -> Opened:
    if isinstance(model, str | os.PathLike):
        return _open_file(os.fsdecode(model), settings, overrides)
    if not isinstance(model, bytes | bytearray | memoryview):
        raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")
    # Weights can leave the memory only for a file. The session keeps this one open after its name has gone.
    with tempfile.TemporaryDirectory(prefix="inlay-") as folder:
        path = Path(folder, "model")
        path.write_bytes(model)
        try:
            return _open_file(str(path), settings, overrides)
        except Error as error:
            error.args = (error.args[0].replace(str(path), "the model's bytes"), *error.args[1:])
            raise
