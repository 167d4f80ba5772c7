"""Exposures as a model has read them, and the errors that judge new words on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.queries import summed
from wuglab.engine.stream import totals
from wuglab.errors import WuglabError
from wuglab.learning.exposures import Exposures, TrainingSet
from wuglab.learning.places import Places
from wuglab.learning.space import Space

_ROUNDING = 1e-5


class Evidence:
    """Exposures, with the states that no new word's vector can change. `rows` are `[runs, words, width]`."""

    def __init__(
        self, space: Space, exposures: Exposures, whole: bool, states: np.ndarray | None = None
    ) -> None:
        self.space, self.exposures, self.whole, self._given = space, exposures, whole, states
        self.places = Places.of(space.model, exposures, whole)

    @cached_property
    def states(self) -> Tensor:
        states = self.places.states(self.space.model, self.exposures) if self._given is None else self._given
        return torch.tensor(states, dtype=torch.float64)

    def words_at(self, places: np.ndarray, shifts: np.ndarray) -> Tensor:
        """`[runs, places, 1]`: the word that each run's `shifts` put in some fixed places, which are the same
        for all runs, or a row for each."""
        shift = np.take_along_axis(shifts, np.atleast_2d(self.places.text[places]), 1)
        return torch.from_numpy(self.exposures.renamed(self.places.word[places].clip(0), shift))[..., None]

    def _word_logits(self, rows: Tensor) -> tuple[np.ndarray, Tensor]:
        """The new words' fixed places, and `[runs, places, words]`: the logits there."""
        places = np.flatnonzero(self.places.word >= 0)
        if not len(places):
            raise WuglabError("Every held-out exposure has several new words. Stop on 'pairs', not 'choice'.")
        return places, self.space.logits(rows, self.space.biases(rows), self.states[places])

    def choice(self, rows: Tensor, sets: Sequence[TrainingSet]) -> np.ndarray:
        """The log-loss of the choice among the new words, with each word weighing the same."""
        (places, logits), (judged, shifts) = self._word_logits(rows), map(np.stack, zip(*sets))
        words = self.words_at(places, shifts)
        losses = -logits.log_softmax(2).gather(2, words).numpy()
        mine = judged[:, self.places.text[places], None] & (words.numpy() == np.arange(rows.shape[1]))
        return ((losses * mine).sum(1) / mine.sum(1).clip(min=1)).sum(1) / mine.any(1).sum(1).clip(min=1)

    def mistakes(self, rows: Tensor, sets: Sequence[TrainingSet]) -> np.ndarray:
        """As `pairs`, but on the words alone if the loss hears no more."""
        if any(self.places.live):
            return self.pairs(rows, sets)
        (places, logits), (judged, shifts) = self._word_logits(rows), map(np.stack, zip(*sets))
        own, other = (logits.gather(2, self.words_at(places, shifts + step))[..., 0] for step in (0, 1))
        judged = judged[:, self.places.text[places]]
        return ((own <= other).numpy() & judged).sum(1) / judged.sum(1).clip(min=1)

    def read_out(self, seeds: Sequence[int]) -> Tensor:
        """Rows that no training made: each seed's start, moved towards the mean state at the word's places
        and away from those of its set. Two words end as much further apart as an anchor's forms are."""
        space, places, size = self.space, self.places, self.exposures.levels
        moves = []
        for seed in seeds:
            taught = self.exposures.training_set(seed, space.recipe).taught[places.text]
            own = torch.from_numpy(taught & (places.word == np.arange(len(space.names))[:, None])).double()
            means = (own @ self.states[:, :-2] / own.sum(1, keepdim=True)).unflatten(0, (-1, size))
            away = (means - means.nanmean(1, keepdim=True)).flatten(0, 1).nan_to_num()
            lengths = away.norm(dim=1, keepdim=True)
            differs = lengths > _ROUNDING * means.nan_to_num().norm(dim=2).max()
            moves.append((away * space.distance / 2 / lengths).where(differs, 0))
        return space.start(seeds) + torch.stack(moves)

    def pairs(self, rows: Tensor, sets: Sequence[TrainingSet]) -> np.ndarray:
        """The share of sentences that are no likelier with their own words than with the next of each set."""
        model, exposures = self.space.model, self.exposures
        runs, numbers = np.nonzero(np.stack([own.taught for own in sets]))
        queries = (
            query
            for output, (run, number) in enumerate(zip(runs.tolist(), numbers.tolist()))
            for shift, weight in ((0, 1), (1, -1))
            for text in [replace(exposures.text(number, shift, model.vocabulary), variant=run)]
            for query in summed(model, text, text.own, output, weight)
        )
        margins = totals(model, queries, len(runs), self.space.vectors(rows))
        return np.bincount(runs, margins <= 0, len(rows)) / np.bincount(runs, minlength=len(rows)).clip(min=1)
