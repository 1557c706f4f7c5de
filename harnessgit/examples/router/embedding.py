"""The frozen model, all-MiniLM-L6-v2: a text becomes a unit vector, and similar texts lie close together."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

# Without this, onnxruntime reports usage to its maker, from a thread that it starts on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import tokenizers
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DIMENSIONS = 384
BATCH = 16
MODEL = Path(__file__).parent / "model"
if not (MODEL / "tokenizer.json").exists():
    raise FileNotFoundError("The model is not in model/. Run: python download.py")

# No thread pools: they would not survive a fork, and harnessgit's workers already fill the cores.
os.environ["TOKENIZERS_PARALLELISM"] = "false"
_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = _options.inter_op_num_threads = 1

_tokenizer = tokenizers.Tokenizer.from_file(str(MODEL / "tokenizer.json"))
_tokenizer.no_padding()
_session = onnxruntime.InferenceSession(MODEL / "model_quantized.onnx", _options, ["CPUExecutionProvider"])


def embed(texts: Sequence[str]) -> Vectors:
    """A row for each text, from its first 128 tokens. A batch holds one length, so nothing is padded."""
    tokens = [_tokenizer.encode(text).ids for text in texts]
    by_length = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    vectors = np.empty((len(texts), DIMENSIONS), np.float32)
    for rows in by_length.values():
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            vectors[batch] = _mean_of_tokens(np.array([tokens[row] for row in batch], np.int64))
    return unit(vectors)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
    return scaled


def _mean_of_tokens(ids: NDArray[np.int64]) -> Vectors:
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    means: Vectors = _session.run(None, inputs)[0].mean(axis=1)
    return means
