"""Running a forest through the stock model, a bounded number of nodes at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from wuglab.engine.forest import Forest
from wuglab.engine.forward import Extras, Pass, until_head
from wuglab.engine.layout import row_layout, tree_layout
from wuglab.engine.memory import Memory, States
from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.models.frames import Picture

_PREFILL_BYTES = 2**28


def out_of_memory(error: BaseException) -> bool:
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        w in str(error).lower() for w in words
    )


def shrink(model: Model, error: Exception, tried: int) -> None:
    """After a pass of `tried` tokens failed: go on with a smaller budget if memory was the cause."""
    if not out_of_memory(error):
        raise error
    if min(model.budget, tried) <= 1:
        raise WuglabError(
            f"{model.name} ran out of memory on the smallest possible batch. Use shorter texts, a smaller "
            "model or a larger device."
        ) from None
    model.budget = min(model.budget, tried) // 2
    model.prefills.clear()
    torch.cuda.empty_cache()


def _prefill(model: Model, picture: Picture) -> tuple[States, int]:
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


def _most(nodes: range, extras: Extras) -> int:
    """The longest that a row should be, for nodes that resume at different layers to be in different rows."""
    if extras.resume is None:
        return len(nodes)
    return max(4, np.unique(extras.resume.layers[nodes.start : nodes.stop], return_counts=True)[1].min())


class Runner:
    """Computes a forest in order, keeping what later nodes will attend to."""

    def __init__(self, model: Model, forest: Forest, keep_everything: bool = False) -> None:
        self.model, self.memory = model, Memory(forest, keep_everything)
        self._shifts: dict[Any, int] = {}

    def run(
        self, forest: Forest, extras: Extras, cuts: Sequence[int] | None = None
    ) -> Iterator[tuple[range, Tensor]]:
        """Yield each pass's nodes and final states.

        With `cuts`, the forest is a grown copy of the one already run. Only its new nodes, from `cuts[0]`
        on, are computed, a pass ends only at a cut, and nothing more is kept.
        """
        model, start, resumed = self.model, cuts[0] if cuts else 0, cuts is not None
        roots = [] if resumed else [node for node, parent in enumerate(forest.parent) if parent < 0]
        pictures = [node for node in roots if isinstance(forest.context[node], Picture)]
        if pictures and not model.tree:
            raise WuglabError(f"wuglab cannot give images to {model.name}. Use SmolVLM, Qwen3-VL or Gemma 3.")
        if cuts is None and not model.tree:
            cuts = [*roots, len(forest)]
        while start < len(forest):
            if pictures and pictures[0] == start:
                picture = forest.context[pictures.pop(0)]
                states, self._shifts[picture] = _prefill(model, picture)
                self.memory.store(range(start, start + len(picture.ids)), states)
                start += len(picture.ids)
                continue
            nodes = self._next(forest, start, pictures[0] if pictures else len(forest), cuts)
            keep = [] if resumed or not model.tree else self._worth_keeping(forest, nodes)
            try:
                if model.tree:
                    layout = tree_layout(
                        model, forest, nodes, self.memory, keep, self._shifts, _most(nodes, extras)
                    )
                else:
                    layout = row_layout(model, forest, nodes)
                final = Pass(model, layout, nodes, extras).run()
            except (RuntimeError, MemoryError) as error:
                shrink(model, error, len(nodes))
                continue
            if keep:
                self.memory.store(keep, layout.inputs["cache"].kept)
            yield nodes, final
            start = nodes.stop

    def _next(self, forest: Forest, start: int, limit: int, cuts: Sequence[int] | None) -> range:
        budget = self.model.budget
        if self.model.kind == "seq2seq":  # its rows are as long as what the encoder reads
            budget = max(1, budget * 8 // max(8, *map(len, forest.context[start : start + budget])))
        if cuts is None:
            passes = -(-(limit - start) // budget)  # of equal size, since a small last one would be slow
            return range(start, start + (limit - start) // passes)
        return range(start, cuts[max(bisect_right(cuts, start + budget) - 1, bisect_right(cuts, start))])

    def _worth_keeping(self, forest: Forest, nodes: range) -> Sequence[int]:
        if self.memory.everything:
            return nodes
        return (
            [node for node in forest.ancestors(nodes.stop) if node in nodes]
            if nodes.stop < len(forest)
            else []
        )
