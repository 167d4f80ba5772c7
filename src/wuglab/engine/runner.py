"""Running a forest through the stock model, a bounded number of nodes at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from wuglab.engine.forest import Forest
from wuglab.engine.forward import Extras, Pass
from wuglab.engine.layout import row_layout, tree_layout
from wuglab.engine.memory import Memory
from wuglab.engine.model import Model
from wuglab.engine.prefill import prefill
from wuglab.engine.recovery import shrink
from wuglab.errors import WuglabError
from wuglab.models.pictures import Picture


def _longest_row(nodes: range, extras: Extras) -> int:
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
                states, self._shifts[picture] = prefill(model, picture)
                self.memory.store(range(start, start + len(picture.ids)), states)
                start += len(picture.ids)
                continue
            nodes = self._next(forest, start, pictures[0] if pictures else len(forest), cuts)
            keep = [] if resumed or not model.tree else self._worth_keeping(forest, nodes)
            try:
                if model.tree:
                    layout = tree_layout(
                        model, forest, nodes, self.memory, keep, self._shifts, _longest_row(nodes, extras)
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
