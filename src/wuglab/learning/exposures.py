"""What new words are learned from, and the order in which each seed meets it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from wuglab.engine.model import Model
from wuglab.engine.queries import ask
from wuglab.engine.stream import read_states, require_finite
from wuglab.engine.terms import OUTPUT
from wuglab.errors import WuglabError
from wuglab.learning.recipe import Recipe
from wuglab.models.encoded import Encoded
from wuglab.models.frames import Frame
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.oddities import oddities
from wuglab.stimuli.text import join, word_in


@dataclass(frozen=True)
class Exposures:
    """Texts that each hold one new word, at `place`.

    A `unit` is what carries the cue, an image or else a sentence, and `level` is the word that it is
    evidence for. A text whose `word` differs from its level is used only by controls and comparisons.
    """

    texts: list[Encoded]
    place: np.ndarray
    word: np.ndarray
    unit: np.ndarray
    level: np.ndarray
    wording: np.ndarray

    def training_mask(self, seed: int, shuffled: bool) -> np.ndarray:
        """Which texts a seed learns from. Shuffling shares each level's units evenly among the words."""
        if not shuffled:
            return self.word == self.level
        random, words = np.random.default_rng([seed, 1]), self.word.max() + 1
        given = np.zeros(self.unit.max() + 1, dtype=np.int64)
        first = random.integers(words)
        for level in range(words):
            units = random.permutation(np.unique(self.unit[self.level == level]))
            given[units] = (first + np.arange(len(units))) % words
            first += len(units)
        return self.word == given[self.unit]

    def epoch(self, allowed: np.ndarray, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
        """`[steps, batch]`: the texts of each step."""
        pools = [np.flatnonzero(allowed & (self.word == word)) for word in range(self.word.max() + 1)]
        if recipe.batch:
            size = recipe.steps * recipe.batch
            return np.hstack(
                [np.resize(random.permutation(pool), size).reshape(recipe.steps, -1) for pool in pools]
            )
        drawn = []
        for pool in map(random.permutation, pools):  # each wording once, with one of its images
            drawn.append(random.permutation(pool[np.unique(self.wording[pool], return_index=True)[1]]))
        true = self.word == self.level
        turns = max(len(np.unique(self.wording[true & (self.word == word)])) for word in range(len(pools)))
        return np.stack([np.resize(pool, turns) for pool in drawn], axis=1).reshape(-1, 1)


def encode_exposures(
    model: Model,
    table: Any,
    names: Sequence[str],
    chat: str | None,
    given_levels: Sequence[int] | None = None,
) -> Exposures:
    """From a table of `sentence` and optionally `image`.

    Without `given_levels`, each sentence is evidence for its own word, and is added with the others too.
    """
    columns = Columns(table)
    sentences, images = [join([s])[0] for s in columns.texts("sentence")], columns.images()
    words = [word_in(sentence, names, columns.where(row)) for row, sentence in enumerate(sentences)]
    if flagged := [(row, notes) for row, s in enumerate(sentences) if (notes := oddities(s, names))]:
        row, notes = flagged[0]
        warnings.warn(
            f"{columns.where(row)}: {'; '.join(notes)} ({len(flagged)} flagged in all).", stacklevel=2
        )
    levels = given_levels or words
    for index, name in enumerate(names):
        if index not in levels:
            raise WuglabError(f"{columns.source} has no exposure for {name}. Add one, or drop the word.")
    encoded = model.tokens.encode(sentences, Frame(chat=chat), tuple(names), images, columns.where)
    units = pd.factorize(pd.Series([text.context or row for row, text in enumerate(encoded)]))[0]
    wordings = pd.factorize(pd.Series(sentences))[0]
    texts, facts = [], []
    for row, text in enumerate(encoded):
        place = text.ids.index(model.vocabulary + words[row], text.first)
        for word in [words[row]] if given_levels else range(len(names)):
            texts.append(
                replace(text, ids=(*text.ids[:place], model.vocabulary + word, *text.ids[place + 1 :]))
            )
            facts.append((place, word, units[row], levels[row], wordings[row]))
    return Exposures(texts, *np.array(facts, dtype=np.int64).T)


@torch.no_grad()
def cache_states(model: Model, exposures: Exposures) -> np.ndarray:
    """For each text, the state that predicts its new word, then the frozen vocabulary's log-sum-exp there.

    Neither depends on the word's vectors, so training on the word alone never runs the model again.
    """
    texts = exposures.texts
    queries = (
        q for i, place in enumerate(exposures.place.tolist()) for q in ask(model, texts[i], [place], [0], [i])
    )
    cached = np.empty((len(texts), model.head.module.weight.shape[1] + 1), dtype=np.float32)
    for terms, states in read_states(model, queries):
        cached[terms[OUTPUT]] = torch.cat([states, model.head.log_masses(states)], dim=1).cpu().numpy()
    require_finite(model, cached, lambda row: f"'{texts[row].text}'")
    return cached
