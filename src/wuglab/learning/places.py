"""The tokens that a loss scores, sorted by whether the model must run again when a word's vectors change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from wuglab.engine.model import Model
from wuglab.engine.queries import ask, scorable
from wuglab.engine.stream import head_states
from wuglab.learning.exposures import Exposures
from wuglab.models.encoded import Encoded


def _stretches(tokens: list[int], new: Sequence[bool]) -> list[range]:
    """Unbroken stretches of the tokens, each all of new words or all of others."""
    runs = (list(run) for _, run in groupby(enumerate(tokens), lambda at: (at[1] - at[0], new[at[1]])))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


def _sorted_tokens(model: Model, text: Encoded, whole: bool) -> tuple[list[int], list[range]]:
    """The scored tokens that are predicted with no new word in sight, and the others."""
    is_new = [i >= model.vocabulary for i in text.ids]
    new = [token for token in text.own if is_new[token]]
    scored = list(scorable(model, text.own)) if whole else new
    fixed = [token for token in scored if (token <= new[0] if model.causal else [token] == new)]
    return fixed, _stretches(sorted({*scored} - {*fixed}), is_new)


@dataclass(frozen=True)
class Places:
    """The states at fixed places are read once. Each such place has its `text`, its `token` there, and the
    new `word` that stands in it, or -1. `live` has each text's other scored tokens."""

    text: np.ndarray
    token: np.ndarray
    word: np.ndarray
    live: list[list[range]]

    @staticmethod
    def of(model: Model, exposures: Exposures, whole: bool) -> "Places":
        """For a loss on the `whole` sentence, or else on the new words alone."""
        fixed, live = zip(*(_sorted_tokens(model, text, whole) for text in exposures.texts))
        rows = [
            (number, token, max(-1, exposures.texts[number].ids[token] - model.vocabulary))
            for number, tokens in enumerate(fixed)
            for token in tokens
        ]
        text, token, word = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        return Places(text, token, word, list(live))

    def states(self, model: Model, exposures: Exposures) -> np.ndarray:
        """`head_states` at each fixed place."""
        queries = (
            query
            for row, (number, token, word) in enumerate(zip(self.text, self.token.tolist(), self.word))
            for text in [exposures.texts[number]]
            for query in ask(model, text, [token], [text.ids[token] if word < 0 else 0], [row])
        )
        return head_states(
            model, queries, len(self.text), lambda row: f"'{exposures.texts[self.text[row]].text}'"
        )
