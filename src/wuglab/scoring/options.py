"""Checking the options of scoring. This needs no torch, so a mistake is met before a model is loaded."""

from collections.abc import Sequence

from wuglab.errors import WuglabError, require_choice


def check_pll(pll: str) -> None:
    require_choice("kind of pseudo-log-likelihood", pll, ("word", "original"))


def check_unit(by: str, regions: Sequence[str] | None, details: bool) -> None:
    require_choice("unit to score by", by, ("item", "word", "token", "region"))
    if details and by != "token":
        raise WuglabError("Rank, entropy and the top tokens are given for tokens only. Score by token.")
    if by == "region" and not regions:
        raise WuglabError(
            "Name the columns that hold the regions, in order, with --regions (in Python, regions=)."
        )
