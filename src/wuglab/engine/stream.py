"""Evaluating any number of queries in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wuglab import progress
from wuglab.engine.forest import Chain, Forest
from wuglab.engine.forward import Extras
from wuglab.engine.head import Vectors
from wuglab.engine.model import Model, Point
from wuglab.engine.queries import Query
from wuglab.engine.runner import Runner
from wuglab.engine.terms import NODE, OUTPUT, TARGET, VARIANT, Sums, list_terms, within
from wuglab.errors import WuglabError
from wuglab.models.encoded import Encoded

_SLAB_TOKENS = 2**19
_FULL_ROWS = 128
_HEAD_ROWS, _HEAD_PASSES = 768, 16

Where = Callable[[int], str]


def variant_ids(model: Model, ids: tuple[int, ...], variant: int, vectors: Vectors | None) -> tuple[int, ...]:
    """Ids in which each variant's new words differ, so that variants branch at the first of them."""
    if vectors is None or not variant:
        return ids
    shift, vocabulary = variant * vectors.inputs.shape[1], model.vocabulary
    return tuple([i + shift if i >= vocabulary else i for i in ids])


def build_forest(
    model: Model, queries: Sequence[Query], vectors: Vectors | None
) -> tuple[Forest, list[list[int]]]:
    """The queries' prefix trees, and each query's path through them."""
    forest = Forest()
    chains = [
        Chain(variant_ids(model, query.ids, query.variant, vectors), query.context) for query in queries
    ]
    return forest, forest.grow(chains, model.tree)


def require_finite(model: Model, values: np.ndarray, where: Where, owners: Any = None) -> None:
    """Stop at NaN or infinity in a row of `values`, naming the row, or its entry of `owners`."""
    rows = np.nonzero(~np.isfinite(values))[0]
    if len(rows):
        remedy = "Check its weights and any edits, and use the dtype float32."
        if model.dtype == torch.float16:
            remedy = "Load it with the dtype float32 or bfloat16."
        item = where(int(rows[0] if owners is None else owners[rows[0]]))
        raise WuglabError(f"{item}: {model.name} gave NaN or infinity in {model.dtype}. {remedy}")


def _slabs(queries: Iterable[Query]) -> Iterator[list[Query]]:
    """Where it can, a slab keeps the queries of one output together, so that their terms cancel."""
    slab: list[Query] = []
    size = 0
    for query in queries:
        if size > 2 * _SLAB_TOKENS or (size > _SLAB_TOKENS and query.outputs[0] != slab[-1].outputs[-1]):
            yield slab
            slab, size = [], 0
        slab.append(query)
        size += len(query.ids)
    if slab:
        yield slab


def _passes(model: Model, forest: Forest, extras: Extras) -> Iterator[tuple[range, Tensor]]:
    with progress.task("Running the model", len(forest)) as advance:
        done = 0
        for nodes, states in Runner(model, forest).run(forest, extras):
            yield nodes, states
            advance(nodes.stop - done)
            done = nodes.stop


def _for_head(
    model: Model, forest: Forest, vectors: Vectors | None, needed: np.ndarray
) -> Iterator[tuple[range, Tensor]]:
    """Stretches of nodes with the final states of the `needed` ones. The head is slow on few rows, so a
    stretch joins several passes."""
    read = np.zeros(len(forest), dtype=bool)
    read[needed] = True
    joined = range(0)
    waiting: list[Tensor] = []
    for nodes, states in _passes(model, forest, Extras(vectors, read=read)):
        full = len(waiting) == _HEAD_PASSES or read[joined.start : joined.stop].sum() >= _HEAD_ROWS
        if waiting and (full or joined.stop < nodes.start):  # a picture's tokens lie between
            yield joined, torch.cat(waiting)
            waiting = []
        joined = range(joined.start if waiting else nodes.start, nodes.stop)
        waiting.append(states)
    if waiting:
        yield joined, torch.cat(waiting)


@torch.no_grad()
def totals(
    model: Model,
    queries: Iterable[Query],
    size: int,
    vectors: Vectors | None = None,
    where: Where = "item {}".format,
) -> np.ndarray:
    """The `size` sums that the queries add to."""
    result = torch.zeros(size, dtype=torch.float64)
    for slab in _slabs(queries):
        forest, paths = build_forest(model, slab, vectors)
        sums = Sums(model, slab, paths, vectors)
        for nodes, states in _for_head(model, forest, vectors, sums.nodes):
            outputs, values = sums.part(nodes, states)
            require_finite(model, values.numpy(), where, outputs)
            result.index_add_(0, outputs, values)
    return result.numpy()


@torch.no_grad()
def read_states(
    model: Model, queries: Iterable[Query], vectors: Vectors | None = None
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Terms (see `list_terms`), a few at a time, with the final state at which each is read."""
    for slab in _slabs(queries):
        forest, paths = build_forest(model, slab, vectors)
        terms = list_terms(slab, paths)[0]
        terms = terms[:, np.argsort(terms[NODE], kind="stable")]
        for nodes, states in _for_head(model, forest, vectors, terms[NODE]):
            here = terms[:, within(terms, nodes)]
            for start in range(0, here.shape[1], _FULL_ROWS):
                some = here[:, start : start + _FULL_ROWS]
                yield some, states[some[NODE] - nodes.start]


@torch.no_grad()
def head_states(model: Model, queries: Iterable[Query], size: int, where: Where) -> np.ndarray:
    """A row for each of `size` outputs: the state that the head reads, the log-sum-exp of the vocabulary's
    logits there, and the target's logit. With these, new words can be added without running the model."""
    found = np.empty((size, model.head.module.weight.shape[1] + 2), dtype=np.float32)
    for terms, states in read_states(model, queries):
        picked = model.head.picked(states, torch.from_numpy(terms[TARGET]).to(states.device))
        parts = [states, model.head.log_masses(states), picked[:, None]]
        found[terms[OUTPUT]] = torch.cat(parts, dim=1).cpu().numpy()
    require_finite(model, found, where)
    return found


@torch.no_grad()
def distributions(
    model: Model, queries: Iterable[Query], vectors: Vectors | None = None, where: Where = "item {}".format
) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """Outputs, targets, and the log-probability of every token in each target's place."""
    for terms, states in read_states(model, queries, vectors):
        parts = [logits for _, logits in model.head.slices(states)]
        if vectors is not None:
            parts.append(states.new_full((len(states), model.vocabulary - model.head.size), -1e30))
            parts.append(
                model.head.of_new_words(states, vectors, torch.from_numpy(terms[VARIANT]).to(states.device))
            )
        logprobs = torch.cat(parts, dim=1).log_softmax(1)
        require_finite(model, logprobs[:, 0].cpu().numpy(), where, terms[OUTPUT])
        yield terms[OUTPUT], torch.from_numpy(terms[TARGET]).to(states.device), logprobs


def require_whole(model: Model, text: Encoded) -> None:
    if len(text.ids) > model.context:
        raise WuglabError(
            f"'{text.text[:40]}...' is longer than the model's context of {model.context} tokens, so its "
            "activations cannot be read or edited. Shorten it."
        )


@torch.no_grad()
def activations(
    model: Model,
    texts: Sequence[Encoded],
    places: Sequence[Sequence[int]],
    points: Sequence[Point],
    vectors: Vectors | None = None,
) -> dict[Point, np.ndarray]:
    """At each point, a row for each of each text's places. Nothing above or after them is computed."""
    queries, count = [], 0
    for text, at in zip(texts, places):
        require_whole(model, text)
        ids = text.ids[: max(at) + 1] if model.causal else text.ids
        queries.append(Query(ids, text.context, text.variant, at, at, range(count, count + len(at)), 1))
        count += len(at)
    found: dict[Point, np.ndarray] = {}

    def keep(point: Point, terms: np.ndarray, values: Tensor, nodes: range) -> None:
        here = terms[:, within(terms, nodes)]
        if point not in found:
            found[point] = np.empty((count, values.shape[1]), dtype=np.float32)
        found[point][here[OUTPUT]] = values[here[NODE] - nodes.start].float().cpu().numpy()

    for slab in _slabs(queries):
        forest, paths = build_forest(model, slab, vectors)
        terms = list_terms(slab, paths)[0]
        terms = terms[:, np.argsort(terms[NODE])]
        taps = {point: partial(keep, point, terms) for point in points}
        for _ in _passes(model, forest, Extras(vectors, taps, stop_after=max(points)[0])):
            pass
    owners = np.repeat(np.arange(len(texts)), [len(at) for at in places])
    for values in found.values():
        require_finite(model, values, lambda text: f"'{texts[text].text[:60]}'", owners)
    return found
