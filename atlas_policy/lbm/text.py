"""The LBM's text encoder: a pretrained sentence encoder, on onnxruntime."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra
from atlas_policy.graph import open_session

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers' model, as ONNX
FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 128


def normalise_prompt(prompt: str) -> str:
    """Return a prompt in lower case, with single spaces and no final punctuation."""
    return " ".join(prompt.lower().split()).rstrip(".!")


class TextEncoder:
    """Embeds prompts for the LBM's language conditioning."""

    def __init__(self, name: str, *, download: bool) -> None:
        """`name` is a model on Hugging Face's hub, or a folder laid out like one."""
        try:
            from tokenizers import Tokenizer, Truncation
        except ModuleNotFoundError:
            raise missing_extra("the text encoder", "lbm") from None
        vocabulary, graph = (_find(name, file, download) for file in FILES)
        self._session, tokenizer = (
            open_session(graph, "cpu", None),
            Tokenizer.from_file(str(vocabulary)),
        )
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def __call__(self, prompt: str) -> Floats:
        """Return the mean of the prompt's token embeddings, normalised to length 1."""
        ids = np.array([self._tokenizer.encode(normalise_prompt(prompt)).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        feed = {tensor.name: known[tensor.name] for tensor in self._session.get_inputs()}
        mean = self._session.run(None, feed)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def _find(name: str, file: str, download: bool) -> Path:
    if Path(name).is_dir():
        if not (path := Path(name, file)).is_file():
            raise AtlasError(f"{name}: a text encoder's folder needs {file}")
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Even with `local_files_only`, hf_hub_download may call the hub.
    with suppress(OSError, ValueError):  # the hub's own errors derive from these
        found = (hf_hub_download if download else try_to_load_from_cache)(name, file)
        if isinstance(found, str):
            return Path(found)
    raise AtlasError(
        f"the text encoder is not here; get it with `hf download {name} {' '.join(FILES)}`"
    )
