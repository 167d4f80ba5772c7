"""A picture's tokens, computed once by an ordinary forward pass."""

from contextlib import ExitStack

import torch
from transformers import DynamicCache

from wuglab.engine.forward import until_head
from wuglab.engine.memory import States
from wuglab.engine.model import Model
from wuglab.models.pictures import Picture

_PREFILL_BYTES = 2**28


def prefill(model: Model, picture: Picture) -> tuple[States, int]:
    """An ordinary pass over a picture's tokens: their keys and values, and the shift of later positions."""
    key = (picture.key, sum(parameter._version for parameter in model.network.parameters()))
    if key not in model.prefills:
        assert model.tokens.pictures
        inputs = {
            name: value.to(model.device) for name, value in model.tokens.pictures.inputs(picture).items()
        }
        cache, trunk = DynamicCache(), model.network.base_model
        with ExitStack() as stack, torch.no_grad():
            stack.enter_context(model.running())
            if hasattr(trunk, "rope_deltas"):  # multi-axis positions, which the model keeps between calls
                stack.callback(setattr, trunk, "rope_deltas", trunk.rope_deltas)
            until_head(model, {**inputs, "cache": cache, "use_cache": True})
            shift = int(getattr(trunk, "rope_deltas", 0))
        states = {
            i: (x.keys[0].transpose(0, 1), x.values[0].transpose(0, 1)) for i, x in enumerate(cache.layers)
        }
        size = sum(keys.nbytes + values.nbytes for keys, values in states.values())
        while model.prefills and (len(model.prefills) + 1) * size > _PREFILL_BYTES:
            model.prefills.popitem(last=False)
        model.prefills[key] = states, shift
    return model.prefills[key]
