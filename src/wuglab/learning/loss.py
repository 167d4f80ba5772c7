"""The training loss and its gradient, for many runs at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.head import Vectors
from wuglab.engine.trace import Request, Trace
from wuglab.learning.evidence import Evidence
from wuglab.learning.exposures import TrainingSet
from wuglab.models.encoded import Encoded


class Loss:
    """Cross-entropy over the whole vocabulary, in nats, summed over the scored tokens of each run's texts."""

    def __init__(self, evidence: Evidence, sets: Sequence[TrainingSet]) -> None:
        self._evidence, self._space = evidence, evidence.space
        self._taught, self._shifts = map(np.stack, zip(*sets))

    def _fixed(
        self, rows: Tensor, biases: Tensor, runs: np.ndarray, weights: np.ndarray, most: int
    ) -> Tensor:
        evidence, by_place = self._evidence, weights[:, self._evidence.places.text]
        if most:  # each run's own places, in arrays of one shape whatever the other runs have
            width = most * np.bincount(evidence.places.text).max(initial=0)
            places = np.argsort(by_place == 0, axis=1, kind="stable")[:, :width]
        else:
            places = np.flatnonzero(by_place.sum(0))[None]
        states = evidence.states[places]
        logits = self._space.logits(rows, biases, states if most else states[0])
        own = logits.gather(2, evidence.words_at(places, self._shifts[runs]))[..., 0]
        own = own.where(torch.from_numpy(evidence.places.word[places] >= 0), states[..., -1])
        losses = logits.logsumexp(2).logaddexp(states[..., -2]) - own
        return (losses * torch.from_numpy(np.take_along_axis(by_place, places, 1))).sum(1)

    @cached_property
    def _traced(self) -> tuple[Trace, dict[tuple[int, int], list[tuple[int, float]]]]:
        """The texts that any run is taught, and for each text and shift, its entries in the trace with their
        weights."""
        space, evidence = self._space, self._evidence
        texts: list[Encoded] = []
        scored: list[range] = []
        entries: dict[tuple[int, int], list[tuple[int, float]]] = {}
        for key in sorted({*zip(np.nonzero(self._taught)[1].tolist(), self._shifts[self._taught].tolist())}):
            text, entries[key] = evidence.exposures.text(*key, space.model.vocabulary), []
            for tokens in evidence.places.live[key[0]]:
                new = text.ids[tokens[0]] >= space.model.vocabulary
                entries[key].append((len(texts), 1.0 if new else space.recipe.later_weight))
                texts.append(text)
                scored.append(tokens)
        anything = space.vectors(space.start([0]))
        return Trace(space.model, texts, scored, vectors=anything), entries

    def _live(self, vectors: Vectors, runs: np.ndarray, weights: np.ndarray) -> Tensor:
        """The loss where the model must run again, whose gradient is added to the `vectors`' own."""
        (trace, entries), losses = self._traced, torch.zeros(len(runs), dtype=torch.float64)
        requests = [
            Request(entry, row, row, -weights[row, text] * weight, row)
            for row, text in np.argwhere(weights).tolist()
            for entry, weight in entries[text, self._shifts[runs[row], text]]
        ]
        for some in trace.for_gradients(requests):
            part = trace.totals(some, vectors=vectors)
            part.sum().backward(inputs=list(vars(vectors).values()))
            losses[: len(part)] += part.detach()
        return losses

    @torch.enable_grad()
    def __call__(
        self, rows: Tensor, runs: np.ndarray, weights: np.ndarray, most: int = 0
    ) -> tuple[Tensor, Tensor]:
        """Some runs' losses and their gradients, given `[runs, texts]` weights.

        Given the `most` texts that a run weighs, its rounding at fixed places does not depend on the other
        runs. Adam's steps would magnify that.
        """
        rows = rows.detach().requires_grad_()
        biases = self._space.biases(rows)
        losses = self._fixed(rows, biases, runs, weights, most)
        ends, slopes = [losses.sum()], [torch.ones((), dtype=torch.float64)]
        if any(self._evidence.places.live[text] for text in np.flatnonzero(weights.any(0))):
            parts = list(vars(self._space.vectors(rows, biases)).values())
            leaves = [part.detach().requires_grad_() for part in parts]
            losses = losses + self._live(Vectors(*leaves), runs, weights)
            for part, leaf in zip(parts, leaves):
                if part.requires_grad and leaf.grad is not None:
                    ends.append(part)
                    slopes.append(leaf.grad)
        return losses.detach(), torch.autograd.grad(ends, rows, slopes)[0]
