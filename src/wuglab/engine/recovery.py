"""Going on with smaller passes when memory runs out."""

import torch

from wuglab.engine.model import Model
from wuglab.errors import WuglabError


def _out_of_memory(error: BaseException) -> bool:
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        w in str(error).lower() for w in words
    )


def shrink(model: Model, error: Exception, tried: int) -> None:
    """After a pass of `tried` tokens failed: go on with a smaller budget if memory was the cause."""
    if not _out_of_memory(error):
        raise error
    if min(model.budget, tried) <= 1:
        raise WuglabError(
            f"{model.name} ran out of memory on the smallest possible batch. Use shorter texts, a smaller "
            "model or a larger device."
        ) from None
    model.budget = min(model.budget, tried) // 2
    model.prefills.clear()
    torch.cuda.empty_cache()
