"""Putting inlay in ONNX Runtime's place, under libraries that know nothing of it."""

import functools
import importlib
import importlib.machinery
import sys
import types
import warnings
from typing import Any, Literal

from . import _options
from ._errors import FallbackWarning, InvalidArgument, Unsupported
from ._io_binding import IOBinding, OrtValue
from ._loading import Model, Settings, Size, graph_options
from ._reports import ModelMetadata, NodeArg
from ._session import InferenceSession

# The release whose interface the stand-in module follows. Libraries compare it with the least that they need.
_ONNXRUNTIME_VERSION = "1.32.0"


def _stand_in() -> types.ModuleType:
    module = types.ModuleType("onnxruntime", "inlay, under ONNX Runtime's name.")
    module.__spec__ = importlib.machinery.ModuleSpec("onnxruntime", None)
    names = {name: value for name, value in vars(_options).items() if callable(value)}
    names |= {kind.__name__: kind for kind in (InferenceSession, IOBinding, OrtValue, ModelMetadata, NodeArg)}
    vars(module).update(names, __version__=_ONNXRUNTIME_VERSION)
    return module


@functools.cache
def _original_session() -> Any:
    """ONNX Runtime's own class, or None if that is not installed."""
    try:
        return importlib.import_module("onnxruntime").InferenceSession
    except ModuleNotFoundError:
        sys.modules["onnxruntime"] = _stand_in()
        return None


class _Replacement(type):
    """Has a class give ONNX Runtime's session for a model that inlay refuses, if that was asked for."""

    falls_back = False

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except (Unsupported, InvalidArgument) as refusal:
            if not cls.falls_back:
                raise
            theirs = {name: value for name, value in kwargs.items() if name not in Settings.__annotations__}
            session = _original_session()(*args, **theirs)
            warnings.warn(
                f"ONNX Runtime runs a model that inlay refuses, with no memory limit: {refusal}",
                FallbackWarning,
                stacklevel=2,
            )
            return session

    def __instancecheck__(cls, instance: object) -> bool:
        original = _original_session() if cls is _Session else None
        return super().__instancecheck__(instance) or (
            original is not None and isinstance(instance, original)
        )


class _Session(InferenceSession, metaclass=_Replacement):
    """What `onnxruntime.InferenceSession` becomes."""

    defaults: Settings = {}

    def __init__(self, path_or_bytes: Model, *args: Any, **kwargs: Any) -> None:
        super().__init__(path_or_bytes, *args, **{**self.defaults, **kwargs})


def replace_onnxruntime(
    *,
    memory: Size | None = None,
    budget: Size | None = None,
    lean: bool = False,
    weights: Literal["int8", "int4", "float16"] | None = None,
    device: str | None = None,
    threads: int | None = None,
    fallback: bool = False,
) -> None:
    """From here on, `onnxruntime.InferenceSession` is inlay's, with these options for each session.

    A model that inlay refuses raises. With `fallback`, ONNX Runtime runs it, and a `FallbackWarning` says so.
    A model that does not fit `memory` always raises. A later call replaces the options.
    """
    defaults = Settings(
        memory=memory, budget=budget, lean=lean, weights=weights, device=device, threads=threads
    )
    graph_options(defaults)
    original = _original_session()
    if fallback and original is None:
        raise InvalidArgument("fallback needs ONNX Runtime: pip install onnxruntime")
    _Session.defaults = defaults
    _Replacement.falls_back = fallback
    vars(sys.modules["onnxruntime"])["InferenceSession"] = _Session
    if original is None:
        return
    # Libraries that are imported already may have the class under a name of their own. ONNX Runtime's inner
    # modules keep it, since its methods refer to it.
    for name, module in list(sys.modules.items()):
        if isinstance(module, types.ModuleType) and not name.startswith("onnxruntime.capi"):
            names = object.__getattribute__(module, "__dict__")
            names.update({key: _Session for key, value in list(names.items()) if value is original})
