"""Intervals for conditions that are compared within items."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.stats.intervals import clustered, groups_of
from wuglab.stats.numbers import rounding_error


def within_item_means(
    table: pd.DataFrame, value: str, by: Sequence[str], conditions: Sequence[str], item: str
) -> pd.DataFrame:
    """Each condition's `mean` in each group of `by`, from `low` to `high`, over its `n` items.

    The 95% intervals are Cousineau and Morey's. They leave out what an item adds to all its conditions, so
    they are for comparing conditions. Where some item has only one condition, they are ordinary intervals.
    They are missing where no item's conditions differ.
    """
    rows = []
    for key, part in groups_of(table.dropna(subset=value), by):
        cells = part.groupby([item, *conditions], sort=False, as_index=False, observed=True)[value].mean()
        own = cells.groupby(item, sort=False, observed=True)[value]
        sizes = own.transform("size")
        spread = cells[value]
        if sizes.min() > 1:
            spread = (spread - own.transform("mean")) * np.sqrt(sizes / (sizes - 1))
            spread = spread.mask(spread.abs() <= rounding_error(cells[value], cells[value].to_numpy()), 0)
        for levels, cell in groups_of(cells, conditions):
            mean, around = cell[value].mean(), clustered(spread[cell.index]).interval()
            half = around.high - around.mean
            rows.append([*key.values(), *levels.values(), mean, mean - half, mean + half, len(cell)])
    return pd.DataFrame(rows, columns=[*by, *conditions, "mean", "low", "high", "n"])
