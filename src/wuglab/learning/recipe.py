"""How new words are trained."""

from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from wuglab.errors import require_choice
from wuglab.stimuli.validation import Strict

RATES = (1e-4, 3e-4, 5e-4, 7e-4, 9e-4, 1e-3, 3e-3, 5e-3, 7.5e-3, 1e-2, 3e-2, 5e-2, 7.5e-2, 1e-1)
ADAM_KEYS = ("rate", "rates", "sweep_seeds", "batch", "steps", "reset_length", "stopping", "patience")
ADAM: dict[str, Any] = {
    "optimiser": "adam",
    "loss": "word",
    "noise": 1.0,
    "epochs": 20,
    "tolerance": 0.0,
    "later_weight": 1.0,
}
"""The defaults that differ under Adam, whose many steps are quick only if the model need not run."""

MATCHED = ADAM | {"frequency": 0.0, "exposures": "all"}
PAPER = MATCHED | {"batch": 0, "centred": False, "stopping": "pairs", "rate": 1e-3}
"""The recipe `paper` also resets lengths only when it learns from images."""

_AS_GOOD = 0.02


class Recipe(Strict):
    """How `learn` trains new words. The defaults need no tuning.

    The keys from `rate` on are Adam's. Giving any of them chooses that optimiser, under which `loss` is
    `word`, `noise` and `later_weight` 1, `epochs` 20 and `tolerance` 0, unless they are given too.

    Attributes:
        loss: Cross-entropy over the whole `sentence`, or at the new `word` only. `auto` is the first for a
            causal model, and the second for a masked one, which sees the whole sentence from the word's
            place.
        later_weight: How much a token counts if it is predicted from a new word. At full weight, the word
            memorises the rest of its few sentences.
        frequency: Each word's mean probability in ordinary text, from which it learns where it does not
        belong. With 0 it meets no such text, and is soon expected everywhere.
        exposures: How many of each word's exposures a seed draws: a number, `half` or `all`.
        start: `centroid` is the anchors' mean plus a random vector. `gaussian` has the anchors' mean and
            spread.
        noise: That random vector's length, as a multiple of the mean distance between an anchor's forms.
        centred: Whether lengths are measured from the vocabulary's mean vector, or from zero.
        optimiser: `lbfgs` finds the most probable vectors under a prior. `adam` descends until it is stopped.
        prior: For L-BFGS, how far a word may be expected to move, as a multiple of the vocabulary's spread.
        epochs: The most epochs. For L-BFGS, an epoch is one pass through the exposures.
        tolerance: For L-BFGS, the gain for each exposure, in nats, below which training has converged. For
            Adam, the least fall in the stopping criterion that makes an epoch better.
        rate: Adam's learning rate, or None to take the best of `rates`.
        rates: The learning rates to try.
        sweep_seeds: How many seeds each of them is tried with.
        batch: Exposures of each word in a step. With 0, an epoch goes through the sentences one a step, the
            words in turn.
        steps: The steps in an epoch.
        reset_length: Whether each step ends by scaling the vectors to the vocabulary's mean length.
        stopping: Early stopping is on the log-loss of the `choice` between the words, or on sentence `pairs`
            that swap them.
        patience: How many epochs without improvement end the training.
    """

    loss: Literal["auto", "word", "sentence"] = "auto"
    later_weight: float = Field(default=0.3, gt=0)
    frequency: float = Field(default=1e-5, ge=0, le=0.01)
    exposures: Annotated[int, Field(ge=1)] | Literal["half", "all"] = "all"
    start: Literal["centroid", "gaussian"] = "centroid"
    noise: float = Field(default=0.1, gt=0)
    centred: bool = True
    optimiser: Literal["lbfgs", "adam"] = "lbfgs"
    prior: float = Field(default=1.5, gt=0)
    epochs: int = Field(default=100, ge=1)
    tolerance: float = Field(default=0.05, ge=0)
    rate: float | None = Field(default=None, gt=0)
    rates: tuple[float, ...] = Field(default=RATES, min_length=1)
    sweep_seeds: int = Field(default=5, ge=1)
    batch: int = Field(default=16, ge=0)
    steps: int = Field(default=50, ge=1)
    reset_length: bool = True
    stopping: Literal["choice", "pairs"] = "choice"
    patience: int = Field(default=5, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _with_adams_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        implied = "adam" if any(given.get(key) is not None for key in ADAM_KEYS) else "lbfgs"
        return ADAM | given if given.get("optimiser", implied) == "adam" else given

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        for key in ADAM_KEYS if self.optimiser == "lbfgs" else ["prior"]:
            if getattr(self, key) != Recipe.model_fields[key].default:
                raise ValueError(f"the optimiser '{self.optimiser}' has no use for '{key}'. Leave it out.")
        return self

    @property
    def sweeps(self) -> bool:
        """Whether a learning rate must be chosen."""
        return self.optimiser == "adam" and self.rate is None

    def scores_sentences(self, causal: bool) -> bool:
        return self.loss == "sentence" or (self.loss == "auto" and causal)

    def drawn_from(self, available: int) -> int:
        """How many of a word's exposures a seed is taught."""
        named = {"all": available, "half": -(-available // 2)}
        return min(self.exposures, available) if isinstance(self.exposures, int) else named[self.exposures]


def named_recipe(name: str, images: bool) -> Recipe:
    named: dict[str, dict[str, Any]] = {
        "default": {},
        "matched": MATCHED,
        "paper": PAPER | {"reset_length": images},
    }
    require_choice("recipe", name, named)
    return Recipe(**named[name])


def good_rates(swept: pd.DataFrame) -> list[float]:
    """The learning rates of a sweep whose held-out error is about as low as any, from the lowest."""
    errors = swept.groupby("rate")["development"].mean()
    return errors.index[errors <= errors.min() + _AS_GOOD].tolist()
