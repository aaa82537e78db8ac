"""The LBM's text encoder: a pretrained sentence encoder, on onnxruntime."""

import logging
import math
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra
from atlas_policy.graph import open_session

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers' model, as ONNX
FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 128
HUB_TIMEOUT = 5.0  # s

logger = logging.getLogger(__name__)


def normalise_prompt(prompt: str) -> str:
    """Return a prompt in lower case, with single spaces and no final punctuation."""
    return " ".join(prompt.lower().split()).rstrip(".!")


class TextEncoder:
    """Embeds trained prompts for the LBM's conditioning, and nouns to find their synonyms."""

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
    import huggingface_hub as hub

    try:
        # Even with `local_files_only`, hf_hub_download may call the hub.
        if isinstance(found := hub.try_to_load_from_cache(name, file), str):
            return Path(found)
        if download:
            # This fails at once without a network, where a download would go on retrying.
            size = hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=HUB_TIMEOUT).size
            megabytes = math.ceil((size or 0) / 1e6)
            logger.warning("fetching the text encoder %s: %s, %d MB", name, file, megabytes)
            return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the errors of the hub's HTTP client share no base class
        logger.debug("%s: %r", name, error)
    raise AtlasError(
        f"the text encoder is not here; get it with `hf download {name} {' '.join(FILES)}`"
    )
