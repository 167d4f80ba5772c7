"""How new words are trained."""

from typing import Any, Literal

import pandas as pd
from pydantic import Field

from wuglab.errors import require_choice
from wuglab.stimuli.validation import Strict

RATES = (1e-4, 3e-4, 5e-4, 7e-4, 9e-4, 1e-3, 3e-3, 5e-3, 7.5e-3, 1e-2, 3e-2, 5e-2, 7.5e-2, 1e-1)
PAPER: dict[str, Any] = {"batch": 0, "centred": False, "stopping": "pairs", "rate": 1e-3}
"""Where the recipe `paper` differs, besides resetting lengths only when it learns from images."""

_AS_GOOD = 0.02


class Recipe(Strict):
    """How `learn` trains new words. The defaults are the recipe `matched`.

    Attributes:
        start: `centroid` is the anchors' mean plus a random vector. `gaussian` has the anchors' mean and
            spread.
        noise: That random vector's length, as a multiple of the mean distance between an anchor's forms.
        loss: Cross-entropy at the new `word` only, or over the whole `sentence`.
        batch: Exposures of each word in a step. With 0, an epoch goes through the sentences one a step, the
            words in turn.
        steps: The steps in an epoch.
        reset_length: Whether each step ends by scaling the vectors to the vocabulary's mean length.
        centred: Whether lengths are measured from the vocabulary's mean vector, or from zero.
        stopping: Early stopping is on the log-loss of the `choice` between the words, or on sentence `pairs`
            that swap them.
        epochs: The most epochs.
        patience: How many epochs without improvement end the training.
        tolerance: The least fall in the stopping criterion that makes an epoch better.
        rate: Adam's learning rate, or None to take the best of `rates`.
        rates: The learning rates to try.
        sweep_seeds: How many seeds each of them is tried with.
    """

    start: Literal["centroid", "gaussian"] = "centroid"
    noise: float = Field(default=1.0, gt=0)
    loss: Literal["word", "sentence"] = "word"
    batch: int = Field(default=16, ge=0)
    steps: int = Field(default=50, ge=1)
    reset_length: bool = True
    centred: bool = True
    stopping: Literal["choice", "pairs"] = "choice"
    epochs: int = Field(default=20, ge=1)
    patience: int = Field(default=5, ge=1)
    tolerance: float = Field(default=0.0, ge=0)
    rate: float | None = Field(default=None, gt=0)
    rates: tuple[float, ...] = Field(default=RATES, min_length=1)
    sweep_seeds: int = Field(default=5, ge=1)


def named_recipe(name: str, images: bool) -> Recipe:
    require_choice("recipe", name, ("matched", "paper"))
    return Recipe(**PAPER, reset_length=images) if name == "paper" else Recipe()


def good_rates(swept: pd.DataFrame) -> list[float]:
    """The learning rates of a sweep whose held-out error is about as low as any, from the lowest."""
    errors = swept.groupby("rate")["development"].mean()
    return errors.index[errors <= errors.min() + _AS_GOOD].tolist()
