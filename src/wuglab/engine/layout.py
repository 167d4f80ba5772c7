"""Laying a stretch of a forest out as the rows of one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.forest import Forest
from wuglab.engine.memory import Memory, TreeCache
from wuglab.engine.model import Model

_ROW = 16


@dataclass(frozen=True)
class Layout:
    """`tokens` is `[rows, length]`, `places` gives each node's index in it when flattened."""

    tokens: Tensor
    places: Tensor
    inputs: dict[str, Any]


def visibility(forest: Forest, row: range) -> tuple[list[int], np.ndarray]:
    """A row's ancestors outside it, and which of those and of the row's own nodes each node attends to."""
    parent = forest.parent
    column: dict[int, int] = {}
    for node in row:
        above = parent[node]
        while 0 <= above < row.start and above not in column:
            column[above] = len(column)
            above = parent[above]
    sees = np.zeros((len(row), len(column) + len(row)), dtype=bool)
    for place, node in enumerate(row):
        if parent[node] >= row.start:
            sees[place] = sees[parent[node] - row.start]
        else:
            sees[place, [column[above] for above in forest.ancestors(node)]] = True
        sees[place, len(column) + place] = True
    return list(column), sees


def tree_layout(
    model: Model,
    forest: Forest,
    nodes: range,
    memory: Memory,
    keep: Sequence[int],
    shifts: dict[Any, int],
    most: int,
) -> Layout:
    """Cut the nodes into equal rows. Nothing is fed twice: a row sees its ancestors through the cache."""
    depths = np.array(forest.depth[nodes.start : nodes.stop])
    count = -(-len(nodes) // min(most, max(_ROW, int(depths.mean()))))
    length = -(-len(nodes) // count)
    rows = [nodes[start : start + length] for start in range(0, len(nodes), length)]
    outers, sights = zip(*(visibility(forest, row) for row in rows))
    width = max(map(len, outers))
    pool = sorted({node for outer in outers for node in outer})
    index = {node: i for i, node in enumerate(pool)}

    def padded(values: Any) -> np.ndarray:
        return np.pad(values, (0, len(rows) * length - len(nodes))).reshape(len(rows), length)

    ancestors = np.zeros((len(rows), width), dtype=np.int64)
    key_depths = np.concatenate([ancestors, padded(depths)], axis=1)
    mask = np.zeros((len(rows), length, width + length), dtype=bool)
    mask[:, :, width:] = np.eye(length, dtype=bool)  # so that padding attends to something
    for r, (outer, sees) in enumerate(zip(outers, sights)):
        ancestors[r, : len(outer)] = [index[node] for node in outer]
        key_depths[r, : len(outer)] = [forest.depth[node] for node in outer]
        mask[r, : len(sees), : len(outer)] = sees[:, : len(outer)]
        mask[r, : len(sees), width : width + len(sees)] = sees[:, len(outer) :]

    def additive(allowed: np.ndarray) -> Tensor:
        blocked = torch.from_numpy(~allowed)[:, None].to(model.device)
        return torch.zeros_like(blocked, dtype=model.dtype).masked_fill_(
            blocked, torch.finfo(model.dtype).min
        )

    attention: Any = additive(mask)
    if model.window:
        near = padded(depths)[:, :, None] - key_depths[:, None, :] < model.window
        attention = {"full_attention": attention, "sliding_attention": additive(mask & near)}
    if any(shifts.values()):
        depths = depths + [shifts.get(context, 0) for context in forest.context[nodes.start : nodes.stop]]

    def local(some: Sequence[int]) -> Tensor:
        return torch.tensor([node - nodes.start for node in some if node >= nodes.start], dtype=torch.long)

    slots = memory.slots([node for node in pool if node < nodes.start])
    inputs = {
        "attention_mask": attention,
        "position_ids": torch.from_numpy(padded(depths)).to(model.device),
        "cache": TreeCache(memory, slots, local(pool), torch.from_numpy(ancestors), local(keep)),
        "use_cache": True,
    }
    return Layout(
        torch.from_numpy(padded(forest.token[nodes.start : nodes.stop])), torch.arange(len(nodes)), inputs
    )


def _right_padded(values: Sequence[int], lengths: np.ndarray, pad: int) -> tuple[Tensor, Tensor]:
    filled = np.arange(lengths.max()) < lengths[:, None]
    grid = np.full(filled.shape, pad)
    grid[filled] = values
    return torch.from_numpy(grid), torch.from_numpy(filled)


def row_layout(model: Model, forest: Forest, nodes: range) -> Layout:
    """One whole sequence a row. Lengths decide what is padding, never token ids."""
    starts = [node for node in nodes if forest.parent[node] < 0]
    pad = model.tokens.tokenizer.pad_token_id if not model.causal else None
    pad = pad if pad is not None and pad < model.tokens.known else 0
    tokens, filled = _right_padded(
        forest.token[nodes.start : nodes.stop], np.diff([*starts, nodes.stop]), pad
    )
    inputs: dict[str, Any] = {} if model.kind == "masked" else {"use_cache": False}
    if model.kind == "seq2seq":
        contexts = [forest.context[node] for node in starts]
        read, mask = _right_padded(sum(contexts, ()), np.array([len(c) for c in contexts]), pad)
        inputs |= {"input_ids": read.to(model.device), "attention_mask": mask.long().to(model.device)}
    elif model.causal or not filled.all():
        inputs["attention_mask"] = filled.long().to(model.device)
    return Layout(tokens, filled.flatten().nonzero()[:, 0], inputs)
