"""Runs the manual's code, page by page, and compares what it prints with its comments."""

import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
# These download or export a model, or change the process for good.
ONLY_COMPILED = re.compile(r"transformers|replace_onnxruntime")


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_lessons_and_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"array": np.ones((1, 1024), np.float32)}
    lessons = blocks("docs/lessons.md")
    assert {language for language, _ in lessons} == {"python", "sh"}
    pages = ["README.md", "docs/python.md", "docs/state.md"]
    for language, code in lessons + [
        block for page in pages for block in blocks(page) if block[0] == "python"
    ]:
        if language == "sh":
            subprocess.run(["bash", "-e"], input=code, text=True, check=True, stdout=subprocess.DEVNULL)
            continue
        program = compile(code, "the manual", "exec")
        if not ONLY_COMPILED.search(code):
            exec(program, names)
            assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints: (.*)", code)
