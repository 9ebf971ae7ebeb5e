# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Writes a model for llama.cpp in the GGUF format. It has learnt nothing, and is so small that
computing it does not hide the cost of the network.
"""
import math
import struct
from pathlib import Path

VOCABULARY, WIDTH, HIDDEN, HEADS, LAYERS = 4096, 64, 128, 2, 2
UINT32, FLOAT32, STRING = 4, 6, 8
ALIGNMENT = 32

SETTINGS: dict[str, str | int | float] = {
    "general.architecture": "llama", "tokenizer.ggml.model": "no_vocab",
    "llama.vocab_size": VOCABULARY, "llama.context_length": 512, "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": HIDDEN, "llama.block_count": LAYERS,
    "llama.attention.head_count": HEADS, "llama.attention.layer_norm_rms_epsilon": 1e-5}
LAYER = {"attn_norm": [WIDTH], "ffn_norm": [WIDTH], "ffn_gate": [WIDTH, HIDDEN],
         "ffn_up": [WIDTH, HIDDEN], "ffn_down": [HIDDEN, WIDTH],
         **{f"attn_{name}": [WIDTH, WIDTH] for name in ("q", "k", "v", "output")}}
TENSORS = {"token_embd": [WIDTH, VOCABULARY], "output_norm": [WIDTH], "output": [WIDTH, VOCABULARY],
           **{f"blk.{layer}.{name}": shape for layer in range(LAYERS)
              for name, shape in LAYER.items()}}


def _string(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def _value(value: str | int | float) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", STRING) + _string(value)
    return struct.pack("<II", UINT32, value) if isinstance(value, int) else struct.pack(
        "<If", FLOAT32, value)


def write(path: Path) -> None:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(TENSORS), len(SETTINGS))
    header += b"".join(_string(name) + _value(value) for name, value in SETTINGS.items())
    weights = 0
    for name, shape in TENSORS.items():
        # Each is of 32-bit floats, which are type 0, and its size is a multiple of the alignment.
        header += _string(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape,
                                                          0, 4 * weights)
        weights += math.prod(shape)
    path.write_bytes(header + bytes(-len(header) % ALIGNMENT) + struct.pack("<f", 0.01) * weights)
