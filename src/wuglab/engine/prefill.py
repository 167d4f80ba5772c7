"""A picture's tokens, computed once by an ordinary forward pass."""

import torch
from torch import Tensor
from transformers import DynamicCache

from wuglab.engine import hooks
from wuglab.engine.forward import until_head
from wuglab.engine.memory import States
from wuglab.engine.model import Model
from wuglab.models.pictures import Picture

_PREFILL_BYTES = 2**28


@torch.no_grad()
def _compute(model: Model, picture: Picture) -> tuple[States, int]:
    assert model.tokens.pictures
    inputs = {name: value.to(model.device) for name, value in model.tokens.pictures.inputs(picture).items()}
    cache, trunk, shifts = DynamicCache(), model.network.base_model, []

    def note_shift(states: Tensor) -> Tensor:
        shifts.append(int(getattr(trunk, "rope_deltas", 0)))
        return states

    patches = [hooks.on_input(model.head.layer, note_shift)]
    if hasattr(trunk, "rope_deltas"):  # multi-axis positions, which the model would keep between calls
        patches.append(hooks.attribute(trunk, "rope_deltas", trunk.rope_deltas))
    until_head(model, {**inputs, "cache": cache, "use_cache": True}, patches)
    states = {i: (x.keys[0].transpose(0, 1), x.values[0].transpose(0, 1)) for i, x in enumerate(cache.layers)}
    return states, shifts[0]


def prefill(model: Model, picture: Picture) -> tuple[States, int]:
    """An ordinary pass over a picture's tokens: their keys and values, and the shift of later positions."""
    with hooks.lock_of(model.network):
        if (found := model.prefills.get(picture.key)) is None:
            found = _compute(model, picture)
            size = sum(keys.nbytes + values.nbytes for keys, values in found[0].values())
            while model.prefills and (len(model.prefills) + 1) * size > _PREFILL_BYTES:
                model.prefills.popitem(last=False)
            model.prefills[picture.key] = found
        return found
