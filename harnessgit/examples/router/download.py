"""Fetches the embedding model (23 MB) into model/, since trials have no network and no cache."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

REPO = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
MODEL = Path(__file__).parent / "model"


def main() -> None:
    if missing := [name for name in ("huggingface_hub", "onnxruntime", "tokenizers") if not find_spec(name)]:
        sys.exit(f"The router needs {', '.join(missing)}.\nInstall the onnx extra: harnessgit[onnx].")
    from huggingface_hub import hf_hub_download

    MODEL.mkdir(exist_ok=True)
    for name in FILES:
        try:
            cached = hf_hub_download(REPO, name)
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's, and OSError
            sys.exit(f"Could not fetch {name} of {REPO}: {error}\nCheck the network, then try again.")
        # A copy, because a link into the cache would lead nowhere in a sandbox.
        shutil.copyfile(cached, MODEL / Path(name).name)


if __name__ == "__main__":
    main()
