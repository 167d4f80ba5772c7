"""One forward pass of the stock model over a layout, with whatever is read, edited or skipped in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wuglab.engine import hooks
from wuglab.engine.head import Vectors
from wuglab.engine.kernels import rounded_up
from wuglab.engine.layout import Layout
from wuglab.engine.model import Model, Point

_MOST_READ = 0.9  # past this share, picking the nodes out costs more than it saves

Tap = Callable[[Tensor, range], Tensor | None]
"""Sees the activations `[nodes, width]` of some nodes, and may return others in their place."""


@dataclass(frozen=True)
class Resume:
    """Each node skips the blocks up to its entry in `layers`, which ascend, and takes that block's `stored`
    output."""

    layers: np.ndarray
    stored: Callable[[int, range], Tensor]


@dataclass(frozen=True)
class Extras:
    """What a run does besides computing. With `read`, only the nodes that it marks get true final states."""

    vectors: Vectors | None = None
    taps: Mapping[Point, Tap] = field(default_factory=dict)
    resume: Resume | None = None
    stop_after: int | None = None
    read: np.ndarray | None = None


def until_head(model: Model, inputs: dict[str, Any], patches: Iterable[hooks.Patch]) -> Tensor | None:
    """Call the model, and stop it where its output layer would begin."""
    seen: list[Tensor] = []

    def catch(states: Tensor) -> Tensor:
        seen.append(states)
        raise hooks.Finished

    with suppress(hooks.Finished):
        model.call(inputs, chain(patches, [hooks.on_input(model.head.layer, catch)]))
    return seen[0] if seen else None


def _stop(_: Tensor) -> Tensor:
    raise hooks.Finished


class Pass:
    """A grid is a tensor `[rows, length, width]` as the model has it, perhaps of the first rows only."""

    def __init__(self, model: Model, layout: Layout, nodes: range, extras: Extras) -> None:
        self.model, self.layout, self.nodes, self.extras = model, layout, nodes, extras

    def _gather(self, grid: Tensor) -> Tensor:
        flat = grid.flatten(0, -2)
        return flat[: len(self.nodes)] if self.model.tree else flat[self.layout.places.to(flat.device)]

    def _scatter(self, grid: Tensor, values: Tensor, first: int = 0) -> Tensor:
        flat, values = grid.flatten(0, -2), values.to(grid.device, grid.dtype)
        if len(values) < len(flat):
            values = flat.index_copy(
                0, self.layout.places[first : first + len(values)].to(grid.device), values
            )
        return values.view_as(grid)

    def _tapped(self, tap: Tap, grid: Tensor) -> Tensor:
        values = self._gather(grid)
        changed = tap(values, self.nodes[: len(values)])
        return grid if changed is None else self._scatter(grid, changed)

    def _only_at(self, places: Tensor, own: Callable[[Tensor], Tensor], grid: Tensor) -> Tensor:
        """A module that takes each token alone, run on some of them. The others get zeros."""
        if grid.shape[:2] != self.layout.tokens.shape:  # a model that feeds it in chunks
            return own(grid)
        values = own(grid.flatten(0, 1)[rounded_up(places).to(grid.device)][None])[0, : len(places)]
        whole = values.new_zeros(*grid.shape[:2], values.shape[1])
        whole.flatten(0, 1)[places.to(values.device)] = values
        return whole

    def _resumed(
        self,
        entries: np.ndarray,
        layer: int,
        own: Callable[..., Any],
        grid: Tensor,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """A block, run only on the rows that have entered below it."""
        assert self.extras.resume
        entered, entering = np.searchsorted(entries, [layer, layer + 1]).tolist()
        rows = -(-entered // grid.shape[1])

        def cut(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(cut, value))
            return (
                value[:rows]
                if isinstance(value, Tensor) and value.ndim > 1 and len(value) == len(grid)
                else value
            )

        if rows:
            output = own(grid[:rows], *cut(args), **{name: cut(value) for name, value in kwargs.items()})
            output = output[0] if isinstance(output, tuple) else output
            grid = torch.cat([output, grid[rows:].to(output.device)])
        if entering > entered:
            grid = self._scatter(
                grid, self.extras.resume.stored(layer, self.nodes[entered:entering]), entered
            )
        return grid if self.model.block_extras is None else (grid, *self.model.block_extras)

    def _patches(self, tokens: Tensor, new: Tensor) -> Iterator[hooks.Patch]:
        """`new` marks the tokens that are new words."""
        model, extras, here = self.model, self.extras, slice(self.nodes.start, self.nodes.stop)
        if extras.vectors is not None and new.any():
            rows = extras.vectors.inputs.flatten(0, 1)[tokens[new] - model.vocabulary] * model.embedding_scale
            yield hooks.on_output(model.embedding, lambda x: x.index_put((new,), rows.to(x.dtype)))
        if extras.resume:
            entries = extras.resume.layers[here]
            entries = entries if model.tree else np.full_like(entries, entries.min())
            for layer, block in zip(range(entries[-1] + 1), model.blocks):
                yield hooks.forward(block, partial(self._resumed, entries, layer, block.forward))
        if extras.read is not None and extras.read[here].mean() < _MOST_READ:
            places = self.layout.places[np.flatnonzero(extras.read[here])]
            for module in model.tail:
                yield hooks.forward(module, partial(self._only_at, places, module.forward))
        for point, tap in extras.taps.items():
            yield model.tap(point, partial(self._tapped, tap))
        if extras.stop_after is not None:
            yield model.tap((extras.stop_after, "residual"), _stop)

    def run(self) -> Tensor:
        """The states that the head would read, `[nodes, width]`: none, if the pass stops before the head."""
        model = self.model
        tokens = self.layout.tokens.to(model.device)
        new = tokens >= model.vocabulary
        name = "decoder_input_ids" if model.kind == "seq2seq" else "input_ids"
        inputs = {name: tokens.masked_fill(new, 0), **self.layout.inputs}
        states = until_head(model, inputs, self._patches(tokens, new))
        return (
            torch.empty(0)
            if states is None
            else self._gather(states).to(model.head.module.weight.device, torch.float32)
        )
