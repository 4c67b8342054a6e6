import subprocess
import sys
import textwrap

import pytest

from models import ENDLESS, HISTORY, SCALE, layers, parse


@pytest.fixture
def write(tmp_path):
    def write(model, name="model.onnx"):
        path = tmp_path / name
        path.write_bytes((parse(model) if isinstance(model, str) else model).SerializeToString())
        return path

    return write


@pytest.fixture
def scale(write):
    return write(SCALE, "scale.onnx")


@pytest.fixture
def history(write):
    return write(HISTORY, "history.onnx")


@pytest.fixture
def endless(write):
    return write(ENDLESS, "endless.onnx")


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """32 MiB of weights."""
    path = tmp_path_factory.mktemp("network") / "network.onnx"
    path.write_bytes(layers(width=1024, count=8).SerializeToString())
    return path


@pytest.fixture
def script(tmp_path):
    """Runs Python in a process of its own, with the arguments in `args`, and gives what it prints."""

    def script(text, *args):
        prelude = "import sys; import numpy as np; args = sys.argv[1:]\n"
        command = [sys.executable, "-c", prelude + textwrap.dedent(text), *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return script
