"""SmolLM2 as a Q4_0 file for llama.cpp. It has no vocabulary, which llama-bench does not need."""

import json
import subprocess
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (lets NumPy read the file's bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from quantised_models import Array

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def paired_for_rotation(weight: Array, heads: int) -> Array:
    """Hugging Face rotates a feature with the one half a head away, and llama.cpp with its neighbour."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)


def write_float16(path: Path) -> None:
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        weight = stored.astype(np.float32 if stored.ndim == 1 else np.float16)
        if (layer := name.split(".")[-2]) in heads:
            weight = paired_for_rotation(weight, heads[layer])
        writer.add_tensor(str(names.get_name(name, [".weight"])), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make_q4_0(llama_bin: Path, folder: Path) -> Path:
    wide, narrow = folder / "float16.gguf", folder / "q4_0.gguf"
    write_float16(wide)
    subprocess.run([llama_bin / "llama-quantize", wide, narrow, "Q4_0"], check=True, capture_output=True)
    wide.unlink()
    return narrow
