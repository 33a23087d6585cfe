"""Converts SmolLM2-135M-Instruct (Apache-2.0) to the GGUF file that scripts/test-model serves."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, WIDTH, FEED_FORWARD, HEADS, KV_HEADS = 30, 576, 1536, 9, 3


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name)).read_bytes()


def add_shape(writer: gguf.GGUFWriter) -> None:
    writer.add_context_length(8192)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_rope_freq_base(1e5)
    writer.add_layer_norm_rms_eps(1e-5)


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.__getitem__))
    writer.add_token_types([control if index in special else normal for index in range(len(ids))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def add_weights(writer: gguf.GGUFWriter) -> None:
    file = memoryview(fetch("model.safetensors"))
    data_start = 8 + int.from_bytes(file[:8], "little")
    index: dict[str, Any] = json.loads(bytes(file[8:data_start]))
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for name, entry in index.items():
        start, end = (data_start + offset for offset in entry["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(file[start:end], "<u2").astype("<u4") << 16
        tensor = bits.view("<f4").reshape(entry["shape"])
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp interleaves the two halves of each head for its rotary embedding.
            halves = tensor.reshape(-1, 2, WIDTH // HEADS // 2, WIDTH)
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        target = names.get_name(name, (".weight",))
        if target is None:
            raise ValueError(f"llama.cpp has no name for the tensor {name}")
        writer.add_tensor(target, tensor.astype("<f2") if tensor.ndim == 2 else tensor)


def main() -> None:
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    add_shape(writer)
    add_tokenizer(writer)
    add_weights(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
