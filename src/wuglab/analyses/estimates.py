"""Estimates over all that was sampled, and the checks that many analyses share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.findings import Check
from wuglab.sources.items import WORD
from wuglab.stats.intervals import Interval, clustered, groups_of, share
from wuglab.wording import bounded

BOUNDS = ["mean", "low", "high"]
FEWEST_SEEDS, FEWEST_ITEMS = 3, 6


def _item_codes(table: pd.DataFrame) -> np.ndarray:
    """Each template's or task's items are numbered apart."""
    keys = [name for name in ("template", "item") if name in table]
    return table.groupby(keys, sort=False).ngroup().to_numpy()


def clusters_in(table: pd.DataFrame) -> list[np.ndarray]:
    """A label for each row, in each way of sampling: seeds, items, and each list of words. An item that has
    no word from some list is its own cluster there."""
    items = _item_codes(table)
    words = [pd.factorize(table[name])[0] for name in table if name.startswith(WORD)]
    seeds = [table["seed"].to_numpy()] if "seed" in table else []
    return [*seeds, items, *(np.where(codes < 0, -1 - items, codes) for codes in words if (codes >= 0).any())]


def estimate(table: pd.DataFrame, values: Any, shares: bool = False, level: float = 0.95) -> Interval:
    """The mean of a column, or of values for the table's rows. `shares` lie from 0 to 1."""
    values, clusters = table[values] if isinstance(values, str) else values, clusters_in(table)
    return share(values, clusters, level) if shares else clustered(values, clusters).interval(level)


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


def enough_clusters(table: pd.DataFrame, seeded: bool = False) -> Check:
    """Whether an interval can be trusted, for rows that vary by item and, if `seeded`, by seed."""
    items, seeds = len(set(_item_codes(table))), table["seed"].nunique() if seeded else FEWEST_SEEDS
    few = f"{FEWEST_SEEDS} seeds" if seeds < FEWEST_SEEDS else f"{FEWEST_ITEMS} items"
    return Check(
        "enough_clusters",
        items >= FEWEST_ITEMS and seeds >= FEWEST_SEEDS,
        f"it has fewer than {few}",
        f"{items} items" + f", {seeds} seeds" * seeded,
    )


def words_known(table: pd.DataFrame) -> list[Check]:
    """Runs of format 1 did not record each item's words, so their intervals are too narrow."""
    if "words_unknown" not in table or not table["words_unknown"].any():
        return []
    failure = "it was made before items' words were recorded, so its interval leaves them out"
    return [Check("words_clustered", False, failure, "Give the run's command again.")]
