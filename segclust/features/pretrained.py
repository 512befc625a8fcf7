"""The patch features of DINOv2 (Oquab et al. 2023). Only this file needs PyTorch, and only when it is called."""

import hashlib
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array

NAME = "facebook/dinov2-small"
FILES = ["config.json", "model.safetensors"]
PATCH = 14  # pixels
MEANS, SPREADS = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of its training pictures
_RUNNING = threading.RLock()  # PyTorch's thread count is global, and one picture keeps every core busy


@dataclass(frozen=True, eq=False)
class Transformer:
    network: Any
    digest: str  # of its weights

    def __call__(self, picture: Array, threads: int) -> Array:
        """Map from (y, x, 3) RGB in 0..1, whose sides are whole patches, to (features, rows, columns)."""
        import torch

        pixels = torch.from_numpy((picture - MEANS) / SPREADS).permute(2, 0, 1)[None].to(self.network.device)
        with _RUNNING, torch.inference_mode():
            before = torch.get_num_threads()
            torch.set_num_threads(threads)
            try:
                tokens = self.network(pixels).last_hidden_state[0, 1:].cpu().numpy()
            finally:
                torch.set_num_threads(before)
        return tokens.T.reshape(-1, picture.shape[0] // PATCH, picture.shape[1] // PATCH)


def transformer(folder: str | None) -> Transformer:
    """Load the network from a folder or else the model hub, on a GPU if there is one."""
    with _RUNNING:
        return _loaded(folder)


@cache
def _loaded(folder: str | None) -> Transformer:
    if folder and not _is_complete(Path(folder)):
        raise SegclustError(f"{folder}: it does not hold {' and '.join(FILES)}. Name a folder with those of {NAME}.")
    try:
        import torch
        from transformers import Dinov2Model
        from transformers.utils import logging
    except ImportError as error:
        raise SegclustError(
            'the feature deep needs PyTorch. In segclust\'s folder, run: pip install ".[deep]"'
        ) from error
    path, bars, verbosity = folder or _downloaded(), logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        loaded: Any = Dinov2Model.from_pretrained(path, use_safetensors=True, output_loading_info=True)
        network, found = loaded
        if found["missing_keys"] or network.config.patch_size != PATCH:
            raise ValueError("another kind of network")
    except Exception as error:  # the libraries share no base class for a damaged file
        raise SegclustError(f"{path}: these are not the weights of a DINOv2 network. Copy {NAME} again.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    with Path(path, FILES[-1]).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    return Transformer(network.to(device).eval(), digest)


def _downloaded() -> str:
    """The hub is asked only for what its cache lacks."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(NAME, FILES[-1])
    if isinstance(cached, str) and _is_complete(Path(cached).parent):
        return str(Path(cached).parent)
    try:
        return str(Path([hf_hub_download(NAME, name) for name in FILES][-1]).parent)
    except Exception as error:
        raise SegclustError(
            f"the weights of {NAME} could not be fetched from the model hub. Go online once, or copy its "
            f"{' and '.join(FILES)} into a folder and give --param weights=FOLDER."
        ) from error


def _is_complete(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)
