"""Keys and values of nodes that are already computed, and the cache through which a model sees them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from wuglab.engine.forest import Forest

States = dict[int, tuple[Tensor, Tensor]]
"""Keys and values by layer, each `[nodes, heads, width]`."""


class Memory:
    """With `everything`, each node has a slot. Otherwise one path is kept, with a slot for each depth."""

    def __init__(self, forest: Forest, everything: bool) -> None:
        self.everything = everything
        self._slot: Sequence[int] = range(len(forest)) if everything else forest.depth
        self._size = max(self._slot, default=0) + 1
        self.states: States = {}

    def slots(self, nodes: Sequence[int]) -> Tensor:
        return torch.tensor([self._slot[node] for node in nodes], dtype=torch.long)

    def store(self, nodes: Sequence[int], states: States) -> None:
        slots = self.slots(nodes)
        for layer, (keys, values) in states.items():
            if layer not in self.states:
                self.states[layer] = (
                    keys.new_empty(self._size, *keys.shape[1:]),
                    values.new_empty(self._size, *values.shape[1:]),
                )
            self.states[layer][0][slots], self.states[layer][1][slots] = keys, values


class TreeCache(Cache):
    """Puts before each row the keys and values of its ancestors outside that row.

    They come from the memory (`slots`) or from other rows of this pass (`inner`); `ancestors`, which is
    `[rows, n]`, indexes those two lists joined. The nodes `keep` are collected in `kept`.
    """

    def __init__(self, memory: Memory, slots: Tensor, inner: Tensor, ancestors: Tensor, keep: Tensor) -> None:
        super().__init__(layers=[])
        self._memory, self._indices = memory, [slots, inner, ancestors, keep]
        self.kept: States = {}

    def update(
        self, keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, ...]:
        if self._indices[0].device != keys.device:
            self._indices = [index.to(keys.device) for index in self._indices]
        slots, inner, ancestors, keep = self._indices
        count, _, length, _ = keys.shape
        if count < len(ancestors):  # later rows skip this layer
            ancestors, inner = ancestors[:count], inner.clamp(max=count * length - 1)
        if len(keep):
            rows, places = keep // length, keep % length
            self.kept[layer_idx] = (keys[rows, :, places], values[rows, :, places])
        if not ancestors.numel():
            return keys, values
        joined = []
        for side, fresh in enumerate((keys, values)):
            pool = [self._memory.states[layer_idx][side].index_select(0, slots)] if len(slots) else []
            if len(inner):
                pool.append(fresh[inner // length, :, inner % length])
            outer = torch.cat(pool).index_select(0, ancestors.flatten()).unflatten(0, ancestors.shape)
            joined.append(torch.cat([outer.transpose(1, 2), fresh], dim=2))
        return tuple(joined)
