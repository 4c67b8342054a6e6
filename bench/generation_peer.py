"""Generates with ONNX Runtime GenAI, in a process of its own whose size can be measured."""

import argparse
import json
import time

import numpy as np
import onnxruntime_genai as genai


def timed(model: genai.Model, context: int, prompt: int, tokens: int) -> tuple[float, float]:
    """The milliseconds for the prompt, and for each further token."""
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(max_length=context, min_length=context, do_sample=False)
    generator = genai.Generator(model, parameters)
    start = time.perf_counter()
    generator.append_tokens(np.arange(100, 100 + prompt, dtype=np.int32))
    generator.generate_next_token()
    middle = time.perf_counter()
    for _ in range(tokens - 1):
        generator.generate_next_token()
    return (middle - start) * 1e3, (time.perf_counter() - middle) * 1e3 / max(tokens - 1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="without it, the libraries are only loaded")
    for name in ["threads", "context", "prompt", "tokens"]:
        parser.add_argument(f"--{name}", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.folder:
        print(json.dumps({"version": genai.__version__}))
        return
    config = genai.Config(arguments.folder)
    options = {"intra_op_num_threads": arguments.threads}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    model = genai.Model(config)
    _, token_ms = timed(model, arguments.context, 1, arguments.tokens)
    prompt_ms, _ = timed(model, arguments.context, arguments.prompt, 1)
    print(json.dumps({"prompt_ms": prompt_ms, "token_ms": token_ms}))


if __name__ == "__main__":
    main()
