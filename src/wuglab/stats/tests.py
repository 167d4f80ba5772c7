"""Paired and equivalence tests."""

from collections.abc import Sequence
from typing import TypeAlias, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from wuglab.errors import WuglabError
from wuglab.stats.clusters import clusterings
from wuglab.stats.intervals import Estimate, clustered
from wuglab.stats.numbers import as_numbers, rounding_error

Clusters: TypeAlias = pd.DataFrame | ArrayLike | Sequence[ArrayLike]


class Equivalence(TypedDict):
    """The result of `equivalence_test`."""

    difference: float
    low: float
    high: float
    bound: float
    p: float
    equivalent: bool


def _paired(a: ArrayLike, b: ArrayLike, clusters: Clusters) -> tuple[np.ndarray, list[ArrayLike]]:
    """The differences, paired by place, and the clusters as a list of columns."""
    if isinstance(clusters, str) or not np.iterable(clusters):
        raise WuglabError("Give clusters as a list of columns, each with a label for every pair.")
    columns: list = [c for _, c in clusters.items()] if isinstance(clusters, pd.DataFrame) else list(clusters)
    if columns and np.ndim(columns[0]) == 0:
        columns = [clusters]
    indexes = [each.index for each in (a, b, *columns) if isinstance(each, pd.Series)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and set(index) == set(indexes[0]):
            raise WuglabError(
                "These Series have the same labels in another order, and are paired by place. "
                "Sort them alike, or give their .to_numpy()."
            )
    first, second = as_numbers(a, "The first sample"), as_numbers(b, "The second sample")
    if np.ndim(b) and first.shape != second.shape:
        raise WuglabError(
            f"A paired test needs as many of one as of the other, not {first.size} and {second.size}."
        )
    differences, noise = first - second, rounding_error(a, first) + rounding_error(b, second)
    known = differences[~np.isnan(differences)]
    if len(known) and np.ptp(known) <= noise:  # small differences of large numbers keep their rounding errors
        differences[~np.isnan(differences)] = known.mean() if abs(known.mean()) > noise else 0
    return differences, columns


def _sign_test(differences: np.ndarray, clusters: Sequence[ArrayLike]) -> float:
    """The two-sided p when every cluster has the same mean. The way with the fewest clusters counts."""
    known = ~np.isnan(differences)
    if not (ways := clusterings(clusters, known)):
        return np.nan
    nonzero = abs(differences[known].mean()) > rounding_error(differences, differences)
    return max(2 * 0.5 ** min(map(len, ways)), np.finfo(float).tiny.item()) if nonzero else 1.0


def paired_test(a: ArrayLike, b: ArrayLike = 0.0, clusters: Clusters = ()) -> dict[str, float]:
    """Test whether the mean of `a - b` is 0.

    Args:
        a: A number for each pair. Pairs with a missing value are left out.
        b: The other member of each pair, in the same order, or one number for all.
        clusters: A label for each pair, such as its item; or several such columns, in a list or a table.

    Returns:
        `difference`, the mean; its 95% interval, from `low` to `high`; `df` and `p`, of a two-sided t test
        that respects the clusters; and `wilcoxon` and `wilcoxon_p`, of the signed-rank test, which takes
        every pair as independent. If the differences do not vary, the interval and `df` are NaN, and `p` is
        that of an exact sign test on the clusters.
    """
    from scipy import stats

    differences, columns = _paired(a, b, clusters)
    estimate = clustered(differences, columns)
    low, high = estimate.bounds()
    signed = differences[np.abs(differences) > 0]
    statistic, rank_p = stats.wilcoxon(signed) if len(signed) else (np.nan, np.nan)
    p = estimate.p if estimate.se > 0 else _sign_test(differences, columns)
    found = {"difference": estimate.mean, "low": low, "high": high, "df": estimate.df, "p": p}
    return {
        name: float(value) for name, value in (found | {"wilcoxon": statistic, "wilcoxon_p": rank_p}).items()
    }


def within_bound(estimate: Estimate, bound: float) -> Equivalence:
    """Two one-sided tests that the true mean is between `-bound` and `bound`, with the matching 90%
    interval."""
    if not bound > 0:
        raise WuglabError(
            "The bound of an equivalence test must be above 0: the smallest difference that matters."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        p = float(special.stdtr(estimate.df, np.float64(abs(estimate.mean) - bound) / estimate.se))
    low, high = map(float, estimate.bounds(0.9))
    return Equivalence(
        difference=float(estimate.mean), low=low, high=high, bound=bound, p=p, equivalent=p < 0.05
    )


def equivalence_test(a: ArrayLike, b: ArrayLike, bound: float, clusters: Clusters = ()) -> Equivalence:
    """Test whether the mean of `a - b` is too small to matter, by two one-sided t tests.

    Args:
        a: A number for each pair. Pairs with a missing value are left out.
        b: The other member of each pair, in the same order, or one number for all.
        bound: The smallest difference that would matter, in either direction.
        clusters: A label for each pair, such as its item; or several such columns, in a list or a table.

    Returns:
        A dict of `difference`, the mean; its 90% interval, from `low` to `high`; `bound`; `p`, the larger of
        the two tests'; and `equivalent`, whether that is below 0.05. If the differences do not vary, the
        interval and `p` are NaN and `equivalent` is false.
    """
    return within_bound(clustered(*_paired(a, b, clusters)), bound)
