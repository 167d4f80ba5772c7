"""Texts computed once and kept, so that an edit recomputes only what lies above and after it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.forest import Chain
from wuglab.engine.forward import Extras, Resume
from wuglab.engine.head import Vectors
from wuglab.engine.model import Model, Point
from wuglab.engine.queries import Query, summed
from wuglab.engine.runner import Runner
from wuglab.engine.stream import fed, plant, require_finite, require_whole
from wuglab.engine.terms import Sums
from wuglab.models.tokens import Encoded


class Request(NamedTuple):
    """Add `weight` times a text's log-probability to an output. Requests of one branch get the same edits."""

    text: int
    branch: int
    output: int
    weight: float = 1
    variant: int | None = None


@dataclass(frozen=True)
class Edit:
    """A change at a point, for each entry of `requests` at that entry of `places`.

    `change` gets the activations, the entry that each belongs to, and the masked copy that it is in
    (always 0 in a causal model).
    """

    point: Point
    requests: Sequence[int]
    places: Sequence[int]
    change: Callable[[Tensor, np.ndarray, np.ndarray], Tensor]


def trace_bytes(model: Model, points: Iterable[Point]) -> int:
    """Roughly the memory that a trace takes for each token."""
    widths = 2 * len(model.blocks) + sum(4 if component.startswith("mlp") else 1 for _, component in points)
    return widths * model.head.module.weight.shape[1] * model.dtype.itemsize


class Trace:
    """Keeps every node's keys, values and final state, and its activations at `points`.

    An edit skips the blocks below it if the residual stream there is among the points.
    """

    @torch.no_grad()
    def __init__(
        self,
        model: Model,
        texts: Sequence[Encoded],
        scored: Sequence[range],
        points: Iterable[Point] = (),
        vectors: Vectors | None = None,
    ) -> None:
        self.model, self.texts, self._vectors = model, texts, vectors
        self._queries: list[Query] = []
        self._copies: list[range] = []
        for text, tokens in zip(texts, scored):
            require_whole(model, text)
            before = len(self._queries)
            self._queries += summed(model, text, tokens, 0)
            self._copies.append(range(before, len(self._queries)))
        self._forest, self._paths = plant(model, self._queries, vectors)
        self._kept: dict[Point | None, Tensor] = {}
        self.points = set(points)
        self._runner = Runner(model, self._forest, keep_everything=True)
        taps = {point: partial(self._keep, point) for point in self.points}
        for nodes, states in self._runner.run(self._forest, Extras(vectors, taps)):
            assert states is not None
            self._keep(None, states, nodes)

    def _keep(self, point: Point | None, values: Tensor, nodes: range) -> None:
        if point not in self._kept:
            self._kept[point] = values.new_zeros(len(self._forest), values.shape[1])
        self._kept[point][nodes.start : nodes.stop] = values

    def activations(
        self, point: Point, texts: Iterable[int], places: Iterable[int], copies: Iterable[int]
    ) -> Tensor:
        """The unedited activations of each text at its place, in its masked copy."""
        nodes = [
            self._paths[self._copies[text][copy]][place] for text, place, copy in zip(texts, places, copies)
        ]
        return self._kept[point][nodes].float()

    def totals(
        self, requests: Sequence[Request], edits: Sequence[Edit] = (), vectors: Vectors | None = None
    ) -> Tensor:
        """The requests' outputs under the edits, and with other `vectors` for the new words if given.

        Gradients flow to whatever the edits and the vectors are made from.
        """
        model, known = self.model, len(self._forest)
        earliest: dict[int, int] = {}
        lowest: dict[int, int] = {}
        for edit in edits:
            layer = edit.point[0] - (edit.point[1] != "residual")
            layer = layer if (layer, "residual") in self.points and vectors is None else -1
            for request, place in zip(edit.requests, edit.places):
                branch = requests[request].branch
                earliest[branch] = min(place, earliest.get(branch, place))
                lowest[branch] = min(layer, lowest.get(branch, layer))

        queries, chains, stems, origins, copies = [], [], [], [], []
        for request in requests:
            copies.append(range(len(queries), len(queries) + len(self._copies[request.text])))
            for index in self._copies[request.text]:
                query, path = self._queries[index], self._paths[index]
                variant = query.variant if request.variant is None else request.variant
                ids = fed(model, query.ids, variant, vectors or self._vectors)
                start = min(earliest.get(request.branch, len(ids)), len(ids))
                if vectors is not None:
                    start = next((place for place in range(start) if ids[place] >= model.vocabulary), start)
                if start < len(ids) and not model.tree:
                    start = 0
                outputs = [request.output] * len(query.places)
                queries.append(query._replace(variant=variant, outputs=outputs, weight=request.weight))
                branch_key = (lowest.get(request.branch, -1), request.branch)
                chains.append(Chain(ids[start:], query.context, branch_key, path[start - 1] if start else -1))
                stems.append(path[:start])
                origins.append(path[start:])
        forest = self._forest.copy()
        grown = forest.grow(chains, model.tree)
        paths = [stem + new for stem, new in zip(stems, grown)]

        origin, layers = np.zeros((2, len(forest)), dtype=np.int64)
        nodes_grown = [node for new in grown for node in new]
        origin[nodes_grown] = [node for old in origins for node in old]
        layers[nodes_grown] = np.repeat([chain.branch[0] for chain in chains], [len(new) for new in grown])
        resume = Resume(
            layers, lambda layer, some: self._kept[layer, "residual"][origin[some.start : some.stop]]
        )
        placed: dict[Point, list[tuple[Edit, np.ndarray]]] = {}
        for edit in edits:
            placed.setdefault(edit.point, []).append((edit, _locate(edit, copies, paths)))
        taps = {point: partial(_apply, found) for point, found in placed.items()}

        sums = Sums(model, queries, paths, vectors or self._vectors)
        parts = [sums.part(range(known), self._kept[None])]
        cuts = [node for node in range(known, len(forest)) if forest.parent[node] < known] + [len(forest)]
        for nodes, states in self._runner.run(forest, Extras(vectors or self._vectors, taps, resume), cuts):
            assert states is not None
            parts.append(sums.part(nodes, states))
        outputs, values = map(torch.cat, zip(*parts))
        result = values.new_zeros(max(request.output for request in requests) + 1).index_add(
            0, outputs, values
        )
        require_finite(
            model,
            result.detach().numpy(),
            lambda output: next(f"'{self.texts[r.text].text[:60]}'" for r in requests if r.output == output),
        )
        return result


def _locate(edit: Edit, copies: Sequence[range], paths: Sequence[Sequence[int]]) -> np.ndarray:
    """A row (node, entry, copy) for each node that an edit changes, sorted by node."""
    found = {
        paths[query][place]: (entry, copy)
        for entry, (request, place) in enumerate(zip(edit.requests, edit.places))
        for copy, query in enumerate(copies[request])
        if place < len(paths[query])  # a last token is never fed, so no edit there has an effect
    }
    return np.array([(node, *found[node]) for node in sorted(found)], dtype=np.int64).reshape(-1, 3)


def _apply(edits: Sequence[tuple[Edit, np.ndarray]], values: Tensor, nodes: range) -> Tensor:
    for edit, found in edits:
        here = found[slice(*np.searchsorted(found[:, 0], [nodes.start, nodes.stop]))]
        if len(here):
            rows = torch.from_numpy(here[:, 0] - nodes.start).to(values.device)
            changed = edit.change(values[rows].float(), here[:, 1], here[:, 2])
            values = values.index_copy(0, rows, changed.to(values.dtype))
    return values
