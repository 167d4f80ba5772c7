"""`load`, and the check that an unlisted family gives the scores of an ordinary forward pass."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from wuglab.engine.model import Model
from wuglab.engine.modes import exact
from wuglab.engine.queries import Query
from wuglab.engine.stream import totals
from wuglab.errors import WuglabError
from wuglab.models import loading
from wuglab.models.devices import choose_device, choose_dtype
from wuglab.models.families import kind_of, trusted
from wuglab.models.identity import locate, require_lora, split_revision

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase, ProcessorMixin

ModelLike: TypeAlias = str | Path | Model | torch.nn.Module
"""A hub name, `NAME@REVISION`, a folder, what `load` returned, or a transformers model."""


@exact
def load(
    model: ModelLike,
    *,
    revision: str | None = None,
    device: str = "auto",
    dtype: str = "auto",
    tokenizer: "PreTrainedTokenizerBase | str | Path | None" = None,
    processor: "ProcessorMixin | str | Path | None" = None,
    image_splitting: bool = True,
    trust_remote_code: bool = False,
) -> Model:
    """Load a model or a LoRA adapter, or take one that transformers or peft has loaded.

    A model that is loaded already stays on its device and in its dtype.

    Args:
        model: A hub name (`org/name`, or `org/name@revision`), a folder, or a loaded model.
        revision: A branch, tag or commit on the hub.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        dtype: `auto`, `float32`, `bfloat16` or `float16`.
        tokenizer: The model's own, loaded or by name. It is needed if the model was not itself loaded by
            name, or has had tokens added.
        processor: Likewise, for a model that reads images.
        image_splitting: With `False`, each image is shown whole where the processor would tile it.
        trust_remote_code: Whether code that comes with the model may run.

    Returns:
        The model, to give to any other function.
    """
    if isinstance(model, Model):
        if revision or tokenizer is not None or processor is not None or not image_splitting:
            raise WuglabError(f"{model.name} is loaded already. Give these options where it is first loaded.")
        _require_as_loaded(model.network, device, dtype)
        model.refresh()
        return model
    location = None
    if isinstance(model, str | Path):
        name, revision = split_revision(str(model), revision)
        location = locate(name, revision)
        network = loading.load_network(location, device, dtype, trust_remote_code)
    else:
        network = _unwrapped(model)
        name = network.name_or_path
        _require_as_loaded(network, device, dtype)
        if tokenizer is None and processor is None:
            location = _origin(network, revision, trust_remote_code)
        elif revision:
            raise WuglabError(
                "A loaded model has its weights and its tokenizer already. Leave out revision=."
            )
    if processor is not None and kind_of(network.config) != "vision":
        raise WuglabError(f"{name or 'This model'} reads no images. Give it tokenizer=, not processor=.")
    if isinstance(tokenizer, str | Path):
        tokenizer = loading.load_tokenizer(*split_revision(str(tokenizer)), trust_remote_code)
    if isinstance(processor, str | Path):
        processor = loading.load_processor(*split_revision(str(processor)), network.config)
    if tokenizer is None and processor is None and location:
        tokenizer, processor = loading.load_readers(location, network.config, trust_remote_code)
    elif tokenizer is None:
        tokenizer = getattr(processor, "tokenizer", None)
    label = (name or type(network).__name__) + (f"@{revision}" if revision else "")
    loaded = Model(label, network, tokenizer, processor, image_splitting)
    if (loaded.adapted or not trusted(network.config)) and not _agrees(loaded):
        loaded.tree = False
        if not _agrees(loaded):
            raise WuglabError(
                f"wuglab's scores for {label} differ from its ordinary forward pass, as when a masked model "
                "is given a causal head. Load it with the class that it was trained as, or use another "
                "model."
            )
    return loaded


def _unwrapped(model: Any) -> Any:
    """The transformers model itself. peft puts an adapter's layers inside it."""
    if not (isinstance(model, torch.nn.Module) and hasattr(model, "config")):
        raise WuglabError(
            f"A {type(model).__name__} is not a model. Give one hub name, folder or transformers model."
        )
    given: Any = getattr(model, "_orig_mod", model)  # as torch.compile wraps it
    for adapter, settings in getattr(given, "peft_config", {}).items():
        require_lora(f"The adapter '{adapter}'", vars(settings))
    return given.get_base_model() if hasattr(given, "get_base_model") else given


def _require_as_loaded(network: Any, device: str, dtype: str) -> None:
    """A model that is loaded already is neither moved nor converted, since it is its owner's."""
    weight = network.get_input_embeddings().weight
    if dtype != "auto" and getattr(torch, choose_dtype(dtype, weight.device)) != weight.dtype:
        raise WuglabError(
            f"The model is loaded in {weight.dtype}, not {dtype}. Convert it, or give its name."
        )
    if device != "auto":
        asked = choose_device(device)
        if asked.type != weight.device.type or asked.index not in (None, weight.device.index or 0):
            raise WuglabError(
                f"The model is loaded on {weight.device}, not {device}. Move it, or give its name."
            )


def _origin(network: Any, revision: str | None, trust_remote_code: bool) -> Any:
    """Where a loaded model came from, if the tokenizer there is still its own."""
    remedy = "Give load() its tokenizer=."
    if not network.name_or_path:
        raise WuglabError(f"This model was not loaded by name, so its tokenizer is not known. {remedy}")
    commit = getattr(network.config, "_commit_hash", None)
    location = locate(network.name_or_path, revision)
    if location.revision and commit and commit != location.folder.name:
        if revision:
            raise WuglabError(f"The model was loaded at {commit}, which is not '{revision}'. Leave that out.")
        location = locate(network.name_or_path, commit)
    now, saved = (
        len(each.get_input_embeddings().weight)
        for each in (network, loading.empty_network(location, trust_remote_code))
    )
    if now != saved:
        raise WuglabError(
            f"The model has {now:,} tokens, and {location.name} had {saved:,}, so the tokenizer there lacks "
            f"any that were added. {remedy}"
        )
    return location


@torch.no_grad()
def _agrees(model: Model) -> bool:
    """Score branching sequences of several lengths in the engine, and each of them alone in the model."""
    ids = np.random.default_rng(0).integers(10, min(model.head.size, 1000), 60).tolist()
    size = min(model.context, 24)
    sequences = [tuple(s[:size]) for s in (ids[:24], ids[:3] + ids[24:42], ids[:9] + ids[42:54], ids[54:])]
    context = tuple(ids[:5]) if model.kind == "seq2seq" else None
    queries = []
    expected: list[float] = []
    for sequence in sequences:
        given = torch.tensor([sequence], device=model.device)
        inputs = {"input_ids": given}
        if context:
            inputs = {"input_ids": torch.tensor([context], device=model.device), "decoder_input_ids": given}
        logprobs = model.call(inputs).logits[0].float().log_softmax(-1)
        places = range(len(sequence) - 1)
        outputs = range(len(expected), len(expected) + len(places))
        shown = sequence if model.kind == "masked" else sequence[:-1]
        queries.append(Query(shown, context, 0, places, sequence[1:], outputs, 1))
        expected += logprobs[list(places), list(sequence[1:])].tolist()
    try:
        found = totals(model, queries, len(expected))
    except (TypeError, ValueError, RuntimeError, AttributeError, IndexError, KeyError):
        if not model.tree:
            raise
        return False  # the family does not take a tree's mask, positions or cache
    error = np.abs(found - expected)
    return bool(error.max() < 5e-3 if model.dtype == torch.float32 else error.mean() < 0.1)
