"""Training losses and stopping criteria, for many runs at once. A run is one seed at one rate."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.queries import summed
from wuglab.engine.stream import totals
from wuglab.engine.trace import Request, Trace
from wuglab.learning.exposures import Exposures, cache_states
from wuglab.learning.space import Space


class Objectives:
    """Measures on one set of exposures. `rows` is `[runs, words, width]`, and lower is always better."""

    def __init__(self, space: Space, exposures: Exposures, cached: np.ndarray | None = None) -> None:
        self.space, self.exposures, self._given = space, exposures, cached

    @cached_property
    def _cached(self) -> Tensor:
        cached = cache_states(self.space.model, self.exposures) if self._given is None else self._given
        return torch.tensor(cached, dtype=torch.float64)

    def _logits(self, rows: Tensor, cached: Tensor) -> Tensor:
        return self.space.model.head.finish(cached[..., :-1] @ rows.mT + self.space.bias)

    def word(self, rows: Tensor, batch: np.ndarray) -> tuple[Tensor, Tensor]:
        """Cross-entropy over the whole vocabulary at the new word, and its gradient."""
        rows, cached = rows.detach().requires_grad_(), self._cached[batch]
        logits = self._logits(rows, cached)
        own = logits.gather(2, torch.from_numpy(self.exposures.word[batch])[..., None])[..., 0]
        losses = (torch.cat([logits, cached[..., -1:]], dim=2).logsumexp(2) - own).mean(1)
        return losses.detach(), torch.autograd.grad(losses.sum(), rows)[0]

    @cached_property
    def _trace(self) -> Trace:
        space, texts = self.space, self.exposures.texts
        width = space.model.head.module.weight.shape[1]
        anything = space.vectors(space.rescaled(torch.ones(1, len(space.names), width, dtype=torch.float64)))
        return Trace(space.model, texts, [text.own for text in texts], vectors=anything)

    def sentence(self, rows: Tensor, batch: np.ndarray) -> tuple[Tensor, Tensor]:
        """Mean cross-entropy over each sentence's tokens. The model runs again from the new word on."""
        texts, rows = self.exposures.texts, rows.detach().requires_grad_()
        requests = [
            Request(text, run, run, -1 / (len(texts[text].own) * batch.shape[1]), run)
            for run, chosen in enumerate(batch.tolist())
            for text in chosen
        ]
        losses, gradient = torch.zeros(len(rows), dtype=torch.float64), torch.zeros_like(rows)
        step = max(1, self.space.model.gradient_budget // max(len(text.own) for text in texts))
        for start in range(0, len(requests), step):
            part = self._trace.totals(requests[start : start + step], vectors=self.space.vectors(rows))
            gradient += torch.autograd.grad(part.sum(), rows)[0]
            losses[: len(part)] += part.detach()
        return losses, gradient

    def choice(self, rows: Tensor, allowed: np.ndarray) -> np.ndarray:
        """The log-loss of the choice among the new words, with each word weighing the same."""
        word = self.exposures.word
        losses = -self._logits(rows, self._cached).log_softmax(2)[:, np.arange(len(word)), word].numpy()
        mine = allowed[:, :, None] & (word[:, None] == np.arange(rows.shape[1]))
        return ((losses[:, :, None] * mine).sum(1) / mine.sum(1).clip(min=1)).mean(1)

    def pairs(self, rows: Tensor, _: np.ndarray) -> np.ndarray:
        """The share of sentences that are no likelier with their own word than with another."""
        model, exposures = self.space.model, self.exposures
        right = {
            (exposures.unit[i], exposures.wording[i]): i
            for i in np.flatnonzero(exposures.word == exposures.level)
        }
        compared = [
            (right[exposures.unit[i], exposures.wording[i]], i)
            for i in np.flatnonzero(exposures.word != exposures.level)
        ]
        queries = (
            query
            for run in range(len(rows))
            for output, pair in enumerate(compared, run * len(compared))
            for text, weight in zip((exposures.texts[i] for i in pair), (1, -1))
            for query in summed(model, replace(text, variant=run), text.own, output, weight)
        )
        margins = totals(model, queries, len(rows) * len(compared), self.space.vectors(rows))
        return (margins.reshape(len(rows), -1) <= 0).mean(1)
