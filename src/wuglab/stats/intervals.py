"""Intervals for means whose observations are not independent."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from wuglab.errors import WuglabError
from wuglab.stats.clusters import Clustering, clusterings, standard_error
from wuglab.stats.numbers import as_numbers, rounding_error
from wuglab.stimuli.added import free_name
from wuglab.stimuli.columns import Columns, names_of


class Interval(NamedTuple):
    """An estimate, and the bounds of its confidence interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean, with its standard error and degrees of freedom.

    They are NaN if there is one cluster, or if the clusters do not differ.
    """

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


def _estimate(numbers: np.ndarray, ways: Sequence[Clustering], noise: float) -> Estimate:
    mean = float(numbers.mean()) if len(numbers) else np.nan
    return Estimate(mean, *standard_error(numbers - mean, ways, noise))


def _observed(values: ArrayLike, clusters: Sequence[ArrayLike]) -> tuple[np.ndarray, list[Clustering], float]:
    """The values that are not missing, their ways of clustering, and their rounding error."""
    numbers = as_numbers(values, "A column")
    known = ~np.isnan(numbers)
    return numbers[known], clusterings(clusters, known), rounding_error(values, numbers)


def clustered(values: ArrayLike, clusters: Sequence[ArrayLike] = ()) -> Estimate:
    """The mean, with a standard error that respects each of `clusters`, a label for every value.

    With no clusters its interval is Student's, and with one way of clustering it is the CR1 t interval. For
    more, see `standard_error`. Missing values are left out.

    Differences of right and wrong answers come in lumps: a few clusters may hold nearly all of them, and a
    sample that lacks those looks too sure. With several ways, their error is given half a cluster more.
    """
    numbers, ways, noise = _observed(values, clusters)
    found = _estimate(numbers, ways, noise)
    if len(ways) > 1 and np.abs(numbers).max() <= 1 and not (numbers % 0.5).any():
        return replace(found, se=float(np.hypot(found.se, 0.5 / min(map(len, ways)))))
    return found


def _mid_p_bound(mean: float, n: float, level: float) -> float:
    """The lower bound of the mid-p binomial interval, for counts that need not be whole."""
    from scipy.optimize import brentq

    right, wrong = mean * n, (1 - mean) * n
    if not right or not wrong:
        return (1 - level) ** (1 / n) if right else 0.0

    def excess(p: float) -> float:
        return special.betainc(right, wrong + 1, p) + special.betainc(right + 1, wrong, p) - (1 - level)

    return min(brentq(excess, 0, 1), mean)


def share(values: ArrayLike, clusters: Sequence[ArrayLike] = (), level: float = 0.95) -> Interval:
    """The mean of values from 0 to 1, such as whether each item is right, with an interval in that range.

    It is the mid-p binomial interval at Korn and Graubard's effective sample size, which comes from
    `standard_error`. Clusters that were not drawn may fail as a whole, so the lower bound is never above what
    a perfect score would earn from the way with the fewest clusters; likewise the upper. Single values
    may lie outside the range, as the terms of an AUC do.
    """
    numbers, ways, noise = _observed(values, clusters)
    if not len(numbers):
        return Interval(np.nan, np.nan, np.nan)
    estimate, fewest = _estimate(numbers, ways, noise), min(map(len, ways), default=1)
    mean, n = min(max(estimate.mean, 0.0), 1.0), float(fewest)
    if estimate.se > 0 and 0 < mean < 1:
        tail = (1 + level) / 2
        n = mean * (1 - mean) * (special.ndtri(tail) / special.stdtrit(estimate.df, tail) / estimate.se) ** 2
        if numbers.min() >= 0 and numbers.max() <= 1:  # at worst, each cluster is right or wrong as a whole
            n = max(n, min(way.effective_count for way in ways))
    perfect = _mid_p_bound(1, fewest, level)
    low, short_of_1 = (min(_mid_p_bound(side, n, level), perfect) for side in (mean, 1 - mean))
    return Interval(mean, float(low), max(float(1 - short_of_1), mean))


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


def _are_shares(numbers: np.ndarray, told: bool | None, name: str) -> bool:
    numbers = numbers[~np.isnan(numbers)]
    inside = bool(((numbers >= 0) & (numbers <= 1)).all())
    if told is None:
        return inside and bool((numbers == 1).any() or np.isin(numbers, (0, 0.5)).all())
    if told and not inside:
        raise WuglabError(
            f"The column '{name}' is not all from 0 to 1. Rescale it, or leave out proportion=."
        )
    return told


def interval(
    table: pd.DataFrame,
    value: str,
    by: str | Sequence[str] | None = None,
    clusters: str | Sequence[str] | None = None,
    level: float = 0.95,
    *,
    proportion: bool | None = None,
) -> pd.DataFrame:
    """The mean of a column, with a confidence interval that respects how the rows were sampled.

    Args:
        table: A row for each observation.
        value: The column of numbers or truth values, which may be stored as text. Missing ones are left out.
        by: The columns whose groups each get a row.
        clusters: A column for each thing that was sampled, such as the seed, the item and each list of
            words. They may be crossed or nested. With none, rows are taken as independent.
        level: The confidence level.
        proportion: Whether the values are proportions, whose interval stays from 0 to 1 and has a width even
            at a perfect score. By default they are if they are all 0, 0.5 or 1, or if they lie from 0 to 1
            and reach 1.

    Returns:
        A row for each group, in order of appearance: the columns of `by`; `mean`; the bounds `low` and
        `high`; and `n`, the number of values. Except for proportions, the bounds are missing where there is
        one cluster or the clusters do not differ.
    """
    require_level(level)
    columns, keys, rows = Columns(table), names_of(by), []
    value, clusters = columns.find(value), [columns.find(name) for name in names_of(clusters)]
    shares = _are_shares(as_numbers(columns.table[value], f"The column '{value}'"), proportion, value)
    for key, part in groups_of(columns.table, keys):
        values, labels = part[value], [part[name] for name in clusters]
        found = share(values, labels, level) if shares else clustered(values, labels).interval(level)
        rows.append([*key.values(), *found, int((~np.isnan(as_numbers(values, value))).sum())])
    return pd.DataFrame(rows, columns=[*keys, *(free_name(keys, n) for n in ("mean", "low", "high", "n"))])


def resampled_low(values: Any, drawn: int, pool: int) -> float:
    """A one-sided 95% lower bound for a mean over random draws from one pool, which covers the sampling of
    the pool too. It is the corrected resampled t of Nadeau and Bengio (2003), for a statistic of what is
    drawn."""
    values = np.asarray(values, dtype=float)
    if len(values) < 2:
        return np.nan
    error = values.std(ddof=1) * np.sqrt(1 / len(values) + drawn / (pool - drawn))
    return float(values.mean() - special.stdtrit(len(values) - 1, 0.95) * error)
