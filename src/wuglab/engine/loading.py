"""`load`, and the check that an unlisted family gives the scores of an ordinary forward pass."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from wuglab.engine.model import Model
from wuglab.engine.queries import Query
from wuglab.engine.stream import totals
from wuglab.errors import WuglabError
from wuglab.models import loading
from wuglab.models.families import trusted
from wuglab.models.identity import locate, split_revision


def load(
    model: Any,
    *,
    revision: str | None = None,
    device: str = "auto",
    dtype: str = "auto",
    tokenizer: Any = None,
    processor: Any = None,
    image_splitting: bool = True,
    trust_remote_code: bool = False,
) -> Model:
    """Load a model from a hub name (`org/name`, or `org/name@revision`), a folder, or a loaded model.

    A loaded model stays on its device and in its dtype; give its `tokenizer` or `processor` if it was not
    itself loaded by name. `image_splitting=False` shows each image whole, where the processor would tile it.
    """
    if isinstance(model, Model):
        return model
    if isinstance(model, str | Path):
        revision = revision or split_revision(str(model))[1]
        name, pinned = locate(str(model), revision)
        network = loading.load_network(name, pinned, device, dtype, trust_remote_code)
    else:
        network, name, pinned = model, getattr(model, "name_or_path", ""), revision
        if not hasattr(network, "config") or not (name or tokenizer or processor):
            raise WuglabError(
                "Give load() a hub name, a folder, or a transformers model with its tokenizer=."
            )
    if tokenizer is None and processor is None:
        tokenizer, processor = loading.load_readers(name, pinned, network.config, trust_remote_code)
    elif tokenizer is None:
        tokenizer = processor.tokenizer
    label = (name or type(network).__name__) + (f"@{revision}" if revision else "")
    loaded = Model(label, network, tokenizer, processor, image_splitting)
    if not trusted(network.config) and not _agrees(loaded):
        loaded.tree = False
        if not _agrees(loaded):
            raise WuglabError(
                f"wuglab's scores for {label} differ from its ordinary forward pass, as when a masked model "
                "is given a causal head. Load it with the class that it was trained as, or use another "
                "model."
            )
    return loaded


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
        with model.running():
            logprobs = model.network(**inputs).logits[0].float().log_softmax(-1)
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
