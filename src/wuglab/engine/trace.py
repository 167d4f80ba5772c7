"""Texts computed once and kept, so that an edit recomputes only what lies above and after it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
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
from wuglab.engine.stream import build_forest, require_finite, require_whole, variant_ids
from wuglab.engine.terms import Sums, within
from wuglab.models.encoded import Encoded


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


_Placed = tuple[Edit, np.ndarray]
"""An edit, and where it applies (see `_locate`)."""


class _Branch(NamedTuple):
    """A sequence that keeps the nodes `stem`, and computes `chain` in place of the nodes `replaced`."""

    query: Query
    chain: Chain
    stem: list[int]
    replaced: list[int]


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
        pll: str = "word",
    ) -> None:
        self.model, self.texts, self._vectors = model, texts, vectors
        self._queries: list[Query] = []
        self._copies: list[range] = []
        for text, tokens in zip(texts, scored):
            require_whole(model, text)
            before = len(self._queries)
            self._queries += summed(model, text, tokens, 0, pll=pll)
            self._copies.append(range(before, len(self._queries)))
        self._forest, self._paths = build_forest(model, self._queries, vectors)
        self._kept: dict[Point | None, Tensor] = {}
        self.points = set(points)
        self._runner = Runner(model, self._forest, keep_everything=True)
        taps = {point: partial(self._keep, point) for point in self.points}
        for nodes, states in self._runner.run(self._forest, Extras(vectors, taps)):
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

    def _branch(
        self, requests: Sequence[Request], edits: Sequence[Edit], vectors: Vectors | None
    ) -> list[_Branch]:
        """Each request's sequences, cut where they first differ from what is kept."""
        earliest: dict[int, int] = {}
        lowest: dict[int, int] = {}
        for edit in edits:
            layer = edit.point[0] - (edit.point[1] != "residual")
            layer = layer if (layer, "residual") in self.points and vectors is None else -1
            for number, place in zip(edit.requests, edit.places):
                branch = requests[number].branch
                earliest[branch] = min(place, earliest.get(branch, place))
                lowest[branch] = min(layer, lowest.get(branch, layer))
        model, branches = self.model, []
        for text, branch, output, weight, other in requests:
            for index in self._copies[text]:
                query, path = self._queries[index], self._paths[index]
                variant = query.variant if other is None else other
                ids = variant_ids(model, query.ids, variant, vectors or self._vectors)
                start = min(earliest.get(branch, len(ids)), len(ids))
                if vectors is not None:
                    start = next((place for place in range(start) if ids[place] >= model.vocabulary), start)
                if start < len(ids) and not model.tree:
                    start = 0
                outputs = [output] * len(query.places)
                asked = Query(ids, query.context, variant, query.places, query.targets, outputs, weight)
                anchor = path[start - 1] if start else -1
                chain = Chain(ids[start:], query.context, (lowest.get(branch, -1), branch), anchor)
                branches.append(_Branch(asked, chain, path[:start], path[start:]))
        return branches

    def for_gradients(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """Requests with other vectors, in equal parts that each fit a pass which keeps its activations."""
        model, sizes = self.model, []
        for request in requests:
            sequences = [self._queries[index].ids for index in self._copies[request.text]]
            kept = next((n for n, i in enumerate(sequences[0]) if i >= model.vocabulary), 0) * model.tree
            sizes.append(sum(map(len, sequences)) - kept)
        parts = -(-sum(sizes) // model.gradient_budget)
        part = (np.cumsum(sizes) - sizes) * parts // sum(sizes)
        return [requests[a:b] for a, b in pairwise([*np.unique(part, return_index=True)[1], len(requests)])]

    def _resume(self, size: int, branches: Sequence[_Branch], grown: Sequence[Sequence[int]]) -> Resume:
        origin, layers = np.zeros((2, size), dtype=np.int64)
        nodes = [node for new in grown for node in new]
        origin[nodes] = [node for branch in branches for node in branch.replaced]
        layers[nodes] = np.repeat([branch.chain.branch[0] for branch in branches], list(map(len, grown)))
        return Resume(
            layers, lambda layer, some: self._kept[layer, "residual"][origin[some.start : some.stop]]
        )

    def totals(
        self, requests: Sequence[Request], edits: Sequence[Edit] = (), vectors: Vectors | None = None
    ) -> Tensor:
        """The requests' outputs under the edits, and with other `vectors` for the new words if given.

        Gradients flow to whatever the edits and the vectors are made from.
        """
        branches, forest, known = (
            self._branch(requests, edits, vectors),
            self._forest.copy(),
            len(self._forest),
        )
        grown = forest.grow([branch.chain for branch in branches], self.model.tree)
        paths = [branch.stem + new for branch, new in zip(branches, grown)]
        starts = accumulate((len(self._copies[request.text]) for request in requests), initial=0)
        copies = [range(start, stop) for start, stop in pairwise(starts)]
        placed: dict[Point, list[_Placed]] = {}
        for edit in edits:
            placed.setdefault(edit.point, []).append((edit, _locate(edit, copies, paths)))
        taps = {point: partial(_apply, _rounds(found)) for point, found in placed.items()}
        extras = Extras(vectors or self._vectors, taps, self._resume(len(forest), branches, grown))

        sums = Sums(self.model, [branch.query for branch in branches], paths, extras.vectors)
        cuts = [node for node in range(known, len(forest)) if forest.parent[node] < known] + [len(forest)]
        passes = [(range(known), self._kept[None]), *self._runner.run(forest, extras, cuts)]
        outputs, values = map(torch.cat, zip(*(sums.part(*each) for each in passes)))
        size = max(request.output for request in requests) + 1
        result = values.new_zeros(size).index_add(0, outputs, values)
        require_finite(
            self.model,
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


def _rounds(edits: Sequence[_Placed]) -> list[list[_Placed]]:
    """The edits in order, in groups within which no node is changed twice."""
    rounds: list[list[_Placed]] = []
    taken: set[int] = set()
    for edit, found in edits:
        nodes = found[:, 0].tolist()
        if not rounds or not taken.isdisjoint(nodes):
            rounds.append([])
            taken.clear()
        rounds[-1].append((edit, found))
        taken.update(nodes)
    return rounds


def _apply(rounds: Sequence[Sequence[_Placed]], values: Tensor, nodes: range) -> Tensor:
    """The activations are copied once for each round, however many edits it has."""
    for edits in rounds:
        placed = [(edit, here) for edit, found in edits if len(here := found[within(found.T, nodes)])]
        if placed:
            rows = np.concatenate([here[:, 0] for _, here in placed]) - nodes.start
            index = torch.from_numpy(rows).to(values.device)
            parts = values[index].float().split([len(here) for _, here in placed])
            changed = [edit.change(part, here[:, 1], here[:, 2]) for (edit, here), part in zip(placed, parts)]
            values = values.index_copy(0, index, torch.cat(changed).to(values.dtype))
    return values
