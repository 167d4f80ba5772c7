"""Checking the options of scoring. This needs no torch, so a mistake is met before a model is loaded."""

from collections.abc import Sequence
from typing import Any

from wuglab.errors import WuglabError, require_choice, require_whole_number

MOST_TOP = 100


def check_pll(pll: str) -> None:
    require_choice("kind of pseudo-log-likelihood", pll, ("word", "original"))


def check_unit(by: str, regions: Sequence[str], details: bool, top: int) -> None:
    require_choice("unit to score by", by, ("item", "word", "token", "region"))
    require_whole_number("top", top, 0, MOST_TOP)
    if (details or top) and by != "token":
        raise WuglabError("Rank, entropy and the top tokens are given for tokens only. Score by token.")
    if by == "region" and not regions:
        raise WuglabError(
            "Name the columns that hold the regions, in order, with --regions (in Python, regions=)."
        )


def check_measure(
    measure: str, frequencies: Any, language: str | None, start: str, margin_only: bool
) -> None:
    require_choice("measure", measure, ("sum", "mean", "slor"))
    if measure != "slor" and (frequencies is not None or language is not None):
        raise WuglabError(
            "Frequencies and their language are for the measure slor. Ask for it, or drop them."
        )
    if measure != "sum" and margin_only:
        raise WuglabError(f"The measure {measure} needs both log-probabilities, so not only the margin.")
    if measure == "slor" and start == "none":
        raise WuglabError(
            "SLOR needs a score for every word, and the first has none. Leave the start on auto."
        )
