"""Accuracy on minimal pairs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimates
from wuglab.analyses.learning import in_usual_order

MEASURES = {"accuracy": "Accuracy", "swap_accuracy": "Swap accuracy"}
CHANCE = 0.5
FEWEST_SEEDS_FOR_ACCURACY = 5
"""With fewer, no accuracy is reliably above chance, since a seed may be right as a whole."""

_MARGINS, _MATCHING = ["margin_first", "margin_second"], ["matching_first", "matching_second"]


def won(margins: pd.Series) -> pd.Series:
    """A tie is neither right nor wrong, so it counts a half."""
    return (np.sign(margins) + 1) / 2


def scored(tables: Tables, name: str = "margins_by_item") -> pd.DataFrame:
    """A table of margins, with each item's accuracies and its mean `margin`.

    A swap changes the slot and nothing else, so each level's margin under a mismatching opposite word is set
    against the other's under that same word, which matches it.
    """
    items = in_usual_order(tables[name])
    first, second = (items[column] for column in _MARGINS)
    matching = [column for _, column in items.reindex(columns=_MATCHING).items()]
    swaps = (first + matching[1].fillna(second), matching[0].fillna(first) + second)
    return items.assign(
        accuracy=(won(first) + won(second)) / 2,
        swap_accuracy=sum(map(won, swaps)) / 2,
        matching_accuracy=sum(map(won, matching)) / 2,
        margin=sum(swaps) / 4,
    )


def accuracies(items: pd.DataFrame, by: list[str], measures: Iterable[str] = MEASURES) -> pd.DataFrame:
    """Each `measure` of `scored` items in each group that has it, with its interval."""
    parts = [
        estimates(known, measure, by, shares=True).assign(measure=measure)
        for measure in measures
        if len(known := items.dropna(subset=measure))
    ]
    return pd.concat(parts, ignore_index=True)


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    items, factors = scored(tables), tables.stimuli.cell_factors
    matching = ["matching_accuracy"] if items["matching_accuracy"].notna().any() else []
    by_seed = items.groupby(["model", "condition", "seed", *factors], sort=False, as_index=False)
    means = [{name: (name, "mean") for name in names} for names in (MEASURES, matching)]
    return {
        "accuracy": by_seed.agg(**means[0], n_items=("item", "size"), **means[1]),
        "accuracy_summary": accuracies(items, ["model", "condition", *factors], [*MEASURES, *matching]),
    }
