"""Intervals for means whose observations are not independent."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from wuglab.errors import WuglabError
from wuglab.stimuli.added import free_name
from wuglab.stimuli.columns import Columns, names_of


class Interval(NamedTuple):
    """An estimate, and the bounds of its confidence interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean, with its standard error and degrees of freedom. They are NaN if there is one observation."""

    mean: float
    se: float
    df: float

    def bounds(self, level: float = 0.95) -> tuple[float, float]:
        half = special.stdtrit(self.df, (1 + level) / 2) * self.se
        return self.mean - half, self.mean + half

    def interval(self, level: float = 0.95) -> Interval:
        return Interval(self.mean, *self.bounds(level))

    @property
    def p(self) -> float:
        """Two-sided, against a true mean of 0."""
        return float(2 * special.stdtr(self.df, -abs(self.mean) / self.se)) if self.se > 0 else np.nan

    def row(self, level: float = 0.95) -> dict[str, float]:
        """As in a row of `interval`."""
        return dict(zip(("mean", "low", "high"), (self.mean, *self.bounds(level))))


def clustered(values: Any, clusters: Sequence[Any] = ()) -> Estimate:
    """The mean, with the cluster-robust variances of each way of clustering added up.

    The sum is a little conservative, and copies of the data under new cluster names cannot shrink it.
    Degrees of freedom are Welch-Satterthwaite's. Missing values are left out.
    """
    values = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    known = ~np.isnan(values)
    values = values[known]
    if not len(values):
        return Estimate(np.nan, np.nan, np.nan)
    codes = [pd.factorize(np.asarray(cluster)[known], use_na_sentinel=False)[0] for cluster in clusters] or [
        np.arange(len(values))
    ]
    variances, dfs = [], []
    for code in codes:
        sums = np.bincount(code, values - values.mean())
        if len(sums) > 1:
            variances.append(len(sums) / (len(sums) - 1) * (sums**2).sum() / len(values) ** 2)
            dfs.append(len(sums) - 1)
    if not variances:
        return Estimate(values.mean(), np.nan, np.nan)
    total = sum(variances)
    df = 1 / sum((v / total) ** 2 / d for v, d in zip(variances, dfs)) if total else min(dfs)
    return Estimate(values.mean(), np.sqrt(total), df)


def share(values: Any, clusters: Sequence[Any] = (), level: float = 0.95) -> Interval:
    """The mean of values from 0 to 1, such as whether each item is right, with an interval in that range."""
    return Interval(*np.clip(clustered(values, clusters).interval(level), 0, 1))


def require_level(level: float) -> None:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise WuglabError(f"The level is {level!r}. Give it as a share, such as 0.95.")


def groups_of(table: pd.DataFrame, by: Sequence[str]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """The table's groups in order of appearance, each with its values of `by`."""
    if not by:
        return [({}, table)]
    cells = ([c if isinstance(c, Hashable) else str(c) for c in Columns(table).values(name)] for name in by)
    keys = [pd.Series(column, dtype=object).to_numpy() for column in cells]
    return [(dict(zip(by, key)), part) for key, part in table.groupby(keys, sort=False, dropna=False)]


def interval(
    table: pd.DataFrame,
    value: str,
    by: str | Sequence[str] | None = None,
    clusters: str | Sequence[str] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The `mean` of a column in each group, from `low` to `high`, respecting `clusters` such as item and
    seed."""
    require_level(level)
    columns, keys, rows = Columns(table), names_of(by), []
    value, clusters = columns.find(value), [columns.find(name) for name in names_of(clusters)]
    for key, part in groups_of(table, keys):
        try:
            estimate = clustered(part[value], [part[name] for name in clusters])
        except (ValueError, TypeError) as error:
            raise WuglabError(f"The column '{value}' holds more than numbers ({error}). Mend it.") from None
        rows.append([*key.values(), *estimate.row(level).values(), int(part[value].notna().sum())])
    return pd.DataFrame(rows, columns=[*keys, *(free_name(keys, n) for n in ("mean", "low", "high", "n"))])


def clipped(intervals: pd.DataFrame, least: float, most: float | None = None) -> pd.DataFrame:
    """Rows of `interval`, cut to the values that the measure can take."""
    return intervals.assign(**{end: intervals[end].clip(least, most) for end in ("low", "high")})
