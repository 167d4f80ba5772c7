"""A name for exactly what a loaded model computes, wherever it came from and whatever was done to it."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from wuglab.engine import hooks
from wuglab.engine.model import Model
from wuglab.store.digests import digest

_LIBRARIES = ("torch", "transformers", "peft")
_INCIDENTAL = ("training", "name_or_path", "_name_or_path", "_commit_hash", "_is_hf_initialized")
_CHUNK_BYTES, _THREADS = 2**26, 8


def _runs_stock_code(module: nn.Module) -> bool:
    code = [
        type(module),
        type(module).forward,
        *module._forward_hooks.values(),
        *module._forward_pre_hooks.values(),
    ]
    replaced = "forward" in vars(module) and "_hf_hook" not in vars(module)  # accelerate only moves inputs
    return not replaced and all(
        str(getattr(each, "__module__", "")).partition(".")[0] in _LIBRARIES for each in code
    )


def _settings(value: Any) -> Any:
    """The plain data among a module's attributes, such as its configuration and an adapter's scaling. Any
    other object counts by its name, or its type's."""
    if isinstance(value, transformers.PreTrainedConfig):
        value = vars(value)
    if isinstance(value, Mapping):
        return {
            str(key): _settings(each)
            for key, each in value.items()
            if key not in _INCIDENTAL and "hook" not in str(key)
        }
    if isinstance(value, list | tuple):
        return list(map(_settings, value))
    if isinstance(value, bool | int | float | str | torch.dtype | None):
        return repr(value)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _content(tensor: Tensor) -> str:
    found = hashlib.sha256(repr((tensor.dtype, tensor.shape)).encode())
    for chunk in tensor.detach().contiguous().view(-1).view(torch.uint8).split(_CHUNK_BYTES):
        found.update(chunk.cpu().numpy())
    return found.hexdigest()


def model_digest(model: Model) -> str | None:
    """Of every byte of the weights, the modules' settings, the tokenizer, the kind of device and the
    libraries' versions. There is none for a model with hooks or code of its own, which could do anything."""
    network = model.network
    with hooks.lock_of(network):
        modules = dict(network.named_modules())
        tensors = dict(chain(network.named_parameters(), network.named_buffers()))
        readable = all(type(t) in (Tensor, nn.Parameter) and not t.is_meta for t in tensors.values())
        if not readable or not all(map(_runs_stock_code, modules.values())):
            return None
        settings = {name: [_settings(type(each)), _settings(vars(each))] for name, each in modules.items()}
        with ThreadPoolExecutor(_THREADS) as threads:
            weights = dict(zip(tensors, threads.map(_content, tensors.values())))
    machinery = [model.device.type, torch.__version__, transformers.__version__]
    return digest([weights, settings, model.tokens, model.context, machinery])
