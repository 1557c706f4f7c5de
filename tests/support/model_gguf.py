"""Usage: model_gguf.py OUTPUT. Fetches SmolLM2-135M-Instruct and writes it in llama.cpp's format.

llama.cpp's own converter needs torch. llama.py runs this one in a virtual environment of its own.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name):
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def write_shape(writer, config):
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        add(config[key])


def write_tokenizer(writer, tokenizer):
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for token in tokenizer["added_tokens"]:
        if token["special"]:
            kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])


def widened(tensor):
    """A bfloat16 becomes a float32 by gaining two low bytes of zeros."""
    assert tensor["dtype"] == "BF16", tensor["dtype"]
    high = np.frombuffer(tensor["data"], "<u2")
    return np.stack([np.zeros_like(high), high], axis=1).view("<f4").reshape(tensor["shape"])


def paired(rows, head_size):
    """Hugging Face rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(len(rows)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return rows[order.ravel()]


def write_tensors(writer, config, tensors):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors:
        values = widened(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = paired(values, config["hidden_size"] // config["num_attention_heads"])
        # Eight-bit matrices are what make it quick enough on one core.
        kind = gguf.GGMLQuantizationType.F32 if values.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
        renamed = names.get_name(name.removesuffix(".weight")) + ".weight"
        writer.add_tensor(renamed, gguf.quantize(values, kind), raw_dtype=kind)


def main(output):
    config = json.loads(fetch("config.json"))
    writer = gguf.GGUFWriter(output, "llama")
    write_shape(writer, config)
    write_tokenizer(writer, json.loads(fetch("tokenizer.json")))
    write_tensors(writer, config, safetensors.deserialize(fetch("model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
