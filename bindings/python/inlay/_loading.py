"""From a path or bytes, and inlay's options, to a runner."""

import os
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
    device_memory: Size | None


def parse_size(option: str, size: Size | None) -> int | None:
    if size is None:
        return None
    try:
        return _core.parse_size(str(size))
    except InvalidArgument as error:
        raise InvalidArgument(f"{option}: {error}") from None


# By setting: the field of `GraphOptions` that takes it as it is, and what it must be.
_DIMS = "a dict from names to whole numbers"
_FIELDS = {
    "threads": ("threads", "a whole number"),
    "dims": ("fixed_dims", _DIMS),
    "max_dims": ("max_dims", _DIMS),
    "min_dims": ("min_dims", _DIMS),
    "dim_multiples": ("dim_multiples", _DIMS),
    "state": ("state", "a dict from outputs' names to inputs' names"),
    "last_position": ("last_position", "an output's name, or a list of names"),
}


def _set_fields(options: _core.GraphOptions, settings: Mapping[str, Any]) -> None:
    for setting, (field, wanted) in _FIELDS.items():
        if (value := settings.get(setting)) is None:
            continue
        try:
            if setting == "last_position":
                value = {value} if isinstance(value, str) else set(value)
            setattr(options, field, value)
        except TypeError:
            raise TypeError(f"{setting} must be {wanted}, not {value!r}") from None


def graph_options(settings: Settings) -> _core.GraphOptions:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(
            f"there is no option '{min(unknown)}'; inlay's own are {', '.join(Settings.__annotations__)}"
        )
    options = _core.GraphOptions()
    options.memory_limit = parse_size("memory", settings.get("memory"))
    options.device_memory_limit = parse_size("device_memory", settings.get("device_memory"))
    options.memory_budget = parse_size("budget", settings.get("budget"))
    options.lean = bool(settings.get("lean"))
    options.float16_state = bool(settings.get("float16_state"))
    _set_fields(options, settings)
    if (weights := settings.get("weights")) is not None:
        if weights not in ("int8", "int4", "float16"):
            raise InvalidArgument(f"weights must be 'int8', 'int4' or 'float16', not {weights!r}")
        options.weights = _core.WeightEncoding[weights]
    if (device := settings.get("device")) not in (None, "cpu"):
        options.set_device(str(device))
    return options


Opened = tuple[_core.Runner, dict[str, Any], dict[str, Shape]]


def _open_file(path: str, settings: Settings, overrides: dict[str, int]) -> Opened:
    if "\0" in path:
        raise InvalidArgument("a path cannot hold a null character; give a model's contents as bytes")
    options = graph_options(settings)
    is_saved_plan = path.endswith(".inlay") or _core.is_saved_plan(path)
    for option, value in settings.items():
        if (
            is_saved_plan
            and option not in ("memory", "device_memory", "threads")
            and value not in (None, False, "cpu")
        ):
            raise InvalidArgument(
                f"{option} needs the ONNX file: {path} is a saved plan, which is not planned again"
            )
    return _core.open(path, options, overrides, is_saved_plan)


def open_model(model: Model, settings: Settings, overrides: dict[str, int]) -> Opened:
    if isinstance(model, str | os.PathLike):
        return _open_file(os.fsdecode(model), settings, overrides)
    if not isinstance(model, bytes | bytearray | memoryview):
        raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")
    import tempfile  # With what it imports, it would take a MiB of every process.

    # Weights can leave the memory only for a file. The session keeps this one open after its name has gone.
    with tempfile.TemporaryDirectory(prefix="inlay-") as folder:
        path = Path(folder, "model")
        path.write_bytes(model)
        try:
            return _open_file(str(path), settings, overrides)
        except Error as error:
            error.args = (error.args[0].replace(str(path), "the model's bytes"), *error.args[1:])
            raise
