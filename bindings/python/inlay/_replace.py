"""Putting inlay in ONNX Runtime's place, under libraries that know nothing of it."""

import functools
import importlib
import importlib.machinery
import sys
import types
from typing import Any, Literal

from . import _options
from ._errors import InvalidArgument
from ._fallback import ForgivingSession, open_with_fallback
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
def _originals() -> dict[str, Any]:
    """ONNX Runtime's own classes that are replaced. There are none if it is not installed."""
    try:
        module = importlib.import_module("onnxruntime")
    except ModuleNotFoundError:
        sys.modules["onnxruntime"] = _stand_in()
        return {}
    return {name: getattr(module, name) for name in _REPLACEMENTS}


class _Replacement(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """Fallbacks count too, and what was made before the replacement."""
        originals = tuple(kind for name, kind in _originals().items() if _REPLACEMENTS[name] is cls)
        others = (*originals, ForgivingSession) if cls is _Session else originals
        return super().__instancecheck__(instance) or isinstance(instance, others)


class _Session(InferenceSession, metaclass=_Replacement):
    """What `onnxruntime.InferenceSession` becomes."""

    defaults: Settings = {}
    falls_back = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not _Session or not cls.falls_back:
            return super().__new__(cls)
        return open_with_fallback(_originals()["InferenceSession"], cls.defaults, *args, **kwargs)

    def __init__(self, path_or_bytes: Model, *args: Any, **kwargs: Any) -> None:
        super().__init__(path_or_bytes, *args, **{**self.defaults, **kwargs})


class _Binding(IOBinding, metaclass=_Replacement):
    """What `onnxruntime.IOBinding` becomes."""

    def __new__(cls, session: Any) -> Any:
        if isinstance(session, InferenceSession):
            return super().__new__(cls)
        return _originals()["IOBinding"](session)


_REPLACEMENTS: dict[str, type] = {"InferenceSession": _Session, "IOBinding": _Binding}


def replace_onnxruntime(
    *,
    memory: Size | None = None,
    budget: Size | None = None,
    lean: bool = False,
    weights: Literal["int8", "int4", "float16"] | None = None,
    device: str | None = None,
    threads: int | None = None,
    fallback: bool = False,
    device_memory: Size | None = None,
) -> None:
    """From here on, `onnxruntime.InferenceSession` is inlay's, with these options for each session.

    A model that inlay refuses raises. With `fallback`, ONNX Runtime runs it, and a `FallbackWarning` says so.
    A model that does not fit `memory` always raises. A later call replaces the options.
    """
    defaults = Settings(
        memory=memory,
        budget=budget,
        lean=lean,
        weights=weights,
        device=device,
        device_memory=device_memory,
        threads=threads,
    )
    graph_options(defaults)
    originals = _originals()
    if fallback and not originals:
        raise InvalidArgument("fallback needs ONNX Runtime: pip install onnxruntime")
    _Session.defaults, _Session.falls_back = defaults, fallback
    vars(sys.modules["onnxruntime"]).update(_REPLACEMENTS)
    # Libraries that are imported already may have the classes under names of their own. ONNX Runtime's inner
    # modules keep them, since their methods refer to them.
    by_identity = {id(kind): _REPLACEMENTS[name] for name, kind in originals.items()}
    for name, module in list(sys.modules.items()):
        if isinstance(module, types.ModuleType) and not name.startswith("onnxruntime.capi"):
            names = object.__getattribute__(module, "__dict__")
            names.update(
                {key: by_identity[id(old)] for key, old in list(names.items()) if id(old) in by_identity}
            )
