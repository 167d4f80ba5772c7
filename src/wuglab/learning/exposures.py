"""What new words are learned from, and which of it each seed is taught."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.learning.recipe import Recipe
from wuglab.models.encoded import Encoded
from wuglab.models.frames import Frame
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.cues import words_in_exposure
from wuglab.stimuli.oddities import oddities
from wuglab.stimuli.text import join


class TrainingSet(NamedTuple):
    """For each text, whether a seed is `taught` it, and the `shift` by which its words are renamed."""

    taught: np.ndarray
    shift: np.ndarray


@dataclass(frozen=True)
class Exposures:
    """Texts, and the new `words` in each, in order.

    A `unit` is what carries the cue: an image with its captions, or else a sentence. The words come in sets
    of `levels`, and the shuffled control renames them within their sets.
    """

    texts: list[Encoded]
    words: list[tuple[int, ...]]
    unit: np.ndarray
    wording: np.ndarray
    levels: int

    @cached_property
    def first_word(self) -> np.ndarray:
        return np.array([own[0] for own in self.words])

    @cached_property
    def holding(self) -> list[np.ndarray]:
        """For each word, the texts that hold it."""
        texts: dict[int, list[int]] = {}
        for text, own in enumerate(self.words):
            for word in set(own):
                texts.setdefault(word, []).append(text)
        return [np.array(texts[word]) for word in range(len(texts))]

    def renamed(self, word: Any, shift: Any) -> Any:
        return word - word % self.levels + (word + shift) % self.levels

    def text(self, number: int, shift: int, vocabulary: int) -> Encoded:
        """A text with its words renamed. New words' ids begin at `vocabulary`."""
        text = self.texts[number]
        ids = (i if i < vocabulary else vocabulary + self.renamed(i - vocabulary, shift) for i in text.ids)
        return replace(text, ids=tuple(ids))

    def _drawn(self, seed: int, recipe: Recipe) -> np.ndarray:
        """Words with equally many exposures get the same places in their lists, so that matched exposures
        stay together. A smaller draw is part of a larger."""
        taught = np.zeros(len(self.texts), dtype=bool)
        for texts in self.holding:
            units = np.random.default_rng([seed, 3]).permutation(pd.unique(self.unit[texts]))
            taught[texts] |= np.isin(self.unit[texts], units[: recipe.drawn_from(len(units))])
        return taught

    def training_set(self, seed: int, recipe: Recipe, shuffled: bool = False) -> TrainingSet:
        """Shuffling shares each word's units evenly among the words of its set."""
        taught, shift = self._drawn(seed, recipe), np.zeros(self.unit.max() + 1, dtype=np.int64)
        if shuffled:
            random = np.random.default_rng([seed, 1])
            turn, order = random.integers(self.levels), np.r_[0, 1 + random.permutation(self.levels - 1)]
            for word in range(len(self.holding)):
                units = random.permutation(np.unique(self.unit[taught & (self.first_word == word)]))
                shift[units] = (order[(turn + np.arange(len(units))) % self.levels] - word) % self.levels
                turn += len(units)
        return TrainingSet(taught, shift[self.unit])

    def epoch(self, own: TrainingSet, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
        """`[steps, batch]`: the texts of each of Adam's steps."""
        first = np.where(own.taught, self.renamed(self.first_word, own.shift), -1)
        pools = [np.flatnonzero(first == word) for word in np.unique(first[own.taught])]
        if recipe.batch:
            size = recipe.steps * recipe.batch
            return np.hstack(
                [np.resize(random.permutation(pool), size).reshape(recipe.steps, -1) for pool in pools]
            )
        drawn = []
        for pool in map(random.permutation, pools):  # each wording once, with one of its images
            drawn.append(random.permutation(pool[np.unique(self.wording[pool], return_index=True)[1]]))
        turns = max(recipe.drawn_from(len(np.unique(self.wording[texts]))) for texts in self.holding)
        order = np.stack([np.resize(pool, turns) for pool in drawn], axis=1)
        return np.resize(order, (turns * len(self.holding), 1))


def encode_exposures(
    model: Model, table: Any, names: Sequence[str], chat: str | None, levels: int | None = None
) -> Exposures:
    """From a table of `sentence` and optionally `image`. Without `levels`, all the words are one set."""
    columns = Columns(table)
    sentences, images = [join([s])[0] for s in columns.texts("sentence")], columns.images()
    words = [words_in_exposure(sentence, names, columns.where(row)) for row, sentence in enumerate(sentences)]
    if flagged := [(row, notes) for row, s in enumerate(sentences) if (notes := oddities(s, names))]:
        row, notes = flagged[0]
        warnings.warn(
            f"{columns.where(row)}: {'; '.join(notes)} ({len(flagged)} flagged in all).", stacklevel=2
        )
    for word in sorted(set(range(len(names))).difference(*words)):
        raise WuglabError(f"{columns.source} has no exposure for {names[word]}. Add one, or drop the word.")
    texts = model.tokens.encode(sentences, Frame(chat=chat), tuple(names), images, columns.where)
    units = [(text.context or sentence, own[0]) for text, sentence, own in zip(texts, sentences, words)]
    unit, wording = (pd.factorize(pd.Series(keys))[0] for keys in (units, sentences))
    return Exposures(texts, words, unit, wording, levels or len(names))
