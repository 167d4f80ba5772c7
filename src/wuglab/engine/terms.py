"""Weighted sums of log-probabilities. Terms that cancel, a pair's shared prefix say, are never computed."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.head import Vectors
from wuglab.engine.kernels import rounded_up
from wuglab.engine.model import Model
from wuglab.engine.queries import BOUNDARY, WORD_END, Query

NODE, OUTPUT, VARIANT, TARGET = range(4)


def list_terms(queries: Sequence[Query], paths: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """A column for each term (node, output, variant, target), and the terms' weights."""
    counts = [len(query.places) for query in queries]
    rows = (
        [path[place] for query, path in zip(queries, paths) for place in query.places],
        list(chain.from_iterable(query.outputs for query in queries)),
        np.repeat([query.variant for query in queries], counts),
        list(chain.from_iterable(query.targets for query in queries)),
    )
    return np.array(rows, dtype=np.int64), np.repeat([float(query.weight) for query in queries], counts)


def within(terms: np.ndarray, nodes: range) -> slice:
    """The stretch of terms, sorted by node, that are read at these nodes."""
    return slice(*np.searchsorted(terms[NODE], [nodes.start, nodes.stop]))


def _collect(terms: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like terms added up, sorted by node, without those that come to nothing."""
    if not len(weights):
        return terms, weights
    order = np.lexsort(terms[::-1])
    terms = terms[:, order]
    starts = np.flatnonzero(np.r_[True, np.diff(terms).any(axis=0)])
    sums = np.add.reduceat(weights[order], starts)
    return terms[:, starts[sums != 0]], sums[sums != 0]


def boundary_sets(model: Model, lowest: int) -> Tensor:
    """`[1 - lowest, vocabulary]`: every token, then the set of each negative target down to `lowest`."""
    tokens, size = model.tokens, model.head.size

    def marked(ids: Iterable[int]) -> Tensor:
        return torch.zeros(size).index_fill_(
            0, torch.tensor([i for i in ids if i < size], dtype=torch.long), 1
        )

    spaced, ends = marked(tokens.space_initial), marked(tokens.ends)
    sets = [torch.ones(size), spaced.maximum(ends), (1 - spaced).maximum(ends)]
    if lowest == WORD_END:
        sets.append(marked(tokens.word_ends))
    return torch.stack(sets[: 1 - lowest]).to(model.head.module.weight.device)


class Sums:
    """A log-probability is a logit less a normaliser, and the two cancel separately."""

    def __init__(
        self, model: Model, queries: Sequence[Query], paths: Sequence[Sequence[int]], vectors: Vectors | None
    ) -> None:
        terms, weights = list_terms(queries, paths)
        self._model, self._vectors = model, vectors
        self._logits, self._logit_weights = _collect(terms, weights)
        self._norms, self._norm_weights = _collect(terms[:TARGET], weights)
        lowest = int(self._logits[TARGET].min(initial=0))
        self._sets = boundary_sets(model, lowest) if lowest else None

    @property
    def nodes(self) -> np.ndarray:
        """Those whose states are needed."""
        return np.union1d(self._logits[NODE], self._norms[NODE])

    def part(self, nodes: range, states: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs that these nodes add to, and what they add, in float64."""
        head, vectors, vocabulary = self._model.head, self._vectors, self._model.vocabulary
        a, b = within(self._logits, nodes), within(self._norms, nodes)
        logit, norm = (torch.from_numpy(t).to(states.device) for t in (self._logits[:, a], self._norms[:, b]))
        target, at, norm_at = logit[TARGET], logit[NODE] - nodes.start, norm[NODE] - nodes.start
        of_set = target < 0
        logits = head.picked(states[at], target.clamp(0, head.size - 1))
        full, back = torch.cat([norm_at, at[of_set]]).unique(return_inverse=True)
        norms = states.new_zeros(0)
        if len(full):
            masses = head.log_masses(states[rounded_up(full)], self._sets)[back]
            norms = masses[: len(norm_at), 0]
            logits = logits.index_put(
                (of_set,), masses[len(norm_at) :].gather(1, -target[of_set, None])[:, 0]
            )
        if vectors is not None:
            new = head.of_new_words(states[at], vectors, logit[VARIANT])
            logits = torch.where(
                target >= vocabulary, new.gather(1, (target - vocabulary).clamp(min=0)[:, None])[:, 0], logits
            )
            spaced = (target == BOUNDARY) | (target == WORD_END)  # as every new word is
            logits = torch.where(spaced, logits.logaddexp(new.logsumexp(1)), logits)
            norms = norms.logaddexp(head.of_new_words(states[norm_at], vectors, norm[VARIANT]).logsumexp(1))
        weights = torch.from_numpy(np.r_[self._logit_weights[a], -self._norm_weights[b]])
        return torch.cat([logit[OUTPUT], norm[OUTPUT]]).cpu(), torch.cat(
            [logits, norms]
        ).cpu().double() * weights
