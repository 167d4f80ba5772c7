"""Estimates over all that was sampled, and the checks that many analyses share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.findings import Check
from wuglab.sources.items import FEWEST_WORDS, WORD
from wuglab.stats.intervals import Interval, clustered, groups_of, share
from wuglab.wording import bounded

BOUNDS = ["mean", "low", "high"]
FEWEST_SEEDS, FEWEST_ITEMS = 3, 6
_REAL = ("real", "placebo")


def _item_codes(table: pd.DataFrame) -> np.ndarray:
    """Each template's or task's items are numbered apart."""
    keys = [name for name in ("template", "item") if name in table]
    return table.groupby(keys, sort=False).ngroup().to_numpy()


def clusters_in(table: pd.DataFrame) -> list[np.ndarray]:
    """A label for each row, in each way of sampling: seeds, items, and each list of words. An item that has
    no word from some list is its own cluster there."""
    items = _item_codes(table)
    words = [pd.factorize(table[name])[0] for name in table if name.startswith(WORD)]
    seeded = "seed" in table and not ("condition" in table and table["condition"].isin(_REAL).all())
    seeds = [table["seed"].to_numpy()] if seeded else []  # a seed does not change a real word
    return [*seeds, items, *(np.where(codes < 0, -1 - items, codes) for codes in words if (codes >= 0).any())]


def _within_templates(table: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Values with the same mean, but no differences between templates, which were chosen and not sampled.
    Those would otherwise be charged to the lists that only some templates have."""
    items, templates = len(set(_item_codes(table))), table["template"].nunique() if "template" in table else 1
    if (
        templates == 1 or items < 3 * templates or not (values % 0.5).any()
    ):  # right or wrong, which come in lumps
        return values
    residuals = values - values.groupby(table["template"].to_numpy()).transform("mean")
    return values.mean() + residuals * np.sqrt((items - 1) / (items - templates))


def estimate(table: pd.DataFrame, values: Any, shares: bool = False, level: float = 0.95) -> Interval:
    """The mean of a column, or of values for the table's rows. `shares` lie from 0 to 1."""
    values, clusters = table[values] if isinstance(values, str) else values, clusters_in(table)
    if shares:
        return share(values, clusters, level)
    return clustered(_within_templates(table, values), clusters).interval(level)


def estimates(table: pd.DataFrame, value: str, by: Sequence[str], shares: bool = False) -> pd.DataFrame:
    """The `mean` of a column in each group, from `low` to `high`, over `n` rows."""
    rows = [
        [*key.values(), *estimate(part, value, shares), int(part[value].notna().sum())]
        for key, part in groups_of(table, by)
    ]
    return pd.DataFrame(rows, columns=[*by, *BOUNDS, "n"])


def difference(first: pd.DataFrame, second: pd.DataFrame, value: str) -> Interval:
    """The first less the second, on the same items and seeds."""
    keys = [name for name in ("seed", "template", "item", "levels") if name in first]
    both = first.merge(second[[*keys, value]].rename(columns={value: "_other"}), on=keys)
    return estimate(both, both[value] - both["_other"])


def above(name: str, found: Interval, null: float, failure: str, what: str, only_for: Any = None) -> Check:
    """The check that an interval lies above a value."""
    return Check(name, bool(found.low > null), failure, f"{what} {bounded(found)}", only_for)


def enough_clusters(table: pd.DataFrame, fewest_seeds: int = 0) -> Check:
    """Whether an interval can be trusted, for rows that vary by item and perhaps by seed."""
    items, seeds = len(set(_item_codes(table))), table["seed"].nunique() if fewest_seeds else 0
    return Check(
        "enough_clusters",
        items >= FEWEST_ITEMS and seeds >= fewest_seeds,
        "it has fewer than " + (f"{fewest_seeds} seeds" if seeds < fewest_seeds else f"{FEWEST_ITEMS} items"),
        f"{items} items" + f", {seeds} seeds" * bool(seeds),
    )


def _enough_words(table: pd.DataFrame, slot: str) -> Check:
    """Whether the slot's real words are a sample, so that a conclusion can be about real words in general."""
    count = table[WORD + slot].nunique() if WORD + slot in table else 0
    failure = f"fewer than {FEWEST_WORDS} entries of '{slot}' were tested"
    return Check("enough_words", count >= FEWEST_WORDS, failure, f"{count} entries of '{slot}'" * bool(count))


def words_known(table: pd.DataFrame, slot: str = "") -> list[Check]:
    """Runs of format 1 did not record each item's words, so their intervals are too narrow. A conclusion
    about a `slot`'s real words also needs enough of them."""
    if "words_unknown" not in table or not table["words_unknown"].any():
        return [_enough_words(table, slot)] if slot else []
    failure = "it was made before items' words were recorded, so its interval leaves them out"
    return [Check("words_clustered", False, failure, "Give the run's command again.")]
