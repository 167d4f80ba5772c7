"""Paired and equivalence tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wuglab.errors import WuglabError
from wuglab.stats.intervals import Estimate, clustered


def _estimate(a: Any, b: Any, clusters: Any) -> tuple[np.ndarray, Estimate]:
    """The differences, paired by place, and their mean. `clusters` is a list of columns, or one column."""
    if isinstance(clusters, pd.DataFrame):
        clusters = [column for _, column in clusters.items()]
    elif not isinstance(clusters, str) and len(clusters) and np.ndim(next(iter(clusters))) == 0:
        clusters = [clusters]
    indexes = [each.index for each in (a, b, *clusters) if isinstance(each, pd.Series)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and set(index) == set(indexes[0]):
            raise WuglabError(
                "These Series have the same labels in another order, and are paired by place. "
                "Sort them alike, "
                "or give their .to_numpy()."
            )
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if b.ndim and a.shape != b.shape:
        raise WuglabError(f"A paired test needs as many of one as of the other, not {a.size} and {b.size}.")
    if any(np.shape(cluster) != a.shape for cluster in clusters):
        raise WuglabError("Give clusters as a list of columns, each with a label for every pair.")
    return a - b, clustered(a - b, clusters)


def _below(estimate: Estimate, value: float) -> float:
    """The one-sided p for the true mean being below a value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(special.stdtr(estimate.df, np.float64(estimate.mean - value) / estimate.se))


def paired_test(a: Any, b: Any = 0.0, clusters: Sequence[Any] = ()) -> dict[str, float]:
    """The mean of `a - b` with its 95% interval, and a t test that respects `clusters`, each a column of
    labels.

    `wilcoxon_p` is the two-sided signed-rank test, which takes every pair as independent.
    """
    from scipy import stats

    differences, estimate = _estimate(a, b, clusters)
    low, high = estimate.bounds()
    signed = differences[np.abs(differences) > 0]
    statistic, rank_p = stats.wilcoxon(signed) if len(signed) else (np.nan, np.nan)
    p = 2 * min(_below(estimate, 0), _below(Estimate(-estimate.mean, estimate.se, estimate.df), 0))
    found = {"difference": estimate.mean, "low": low, "high": high, "df": estimate.df, "p": p}
    return {
        name: float(value) for name, value in (found | {"wilcoxon": statistic, "wilcoxon_p": rank_p}).items()
    }


def within_bound(estimate: Estimate, bound: float) -> dict[str, Any]:
    """Two one-sided tests that the true mean is between `-bound` and `bound`, with the matching 90%
    interval."""
    if not bound > 0:
        raise WuglabError(
            "The bound of an equivalence test must be above 0: the smallest difference that matters."
        )
    p = _below(Estimate(abs(estimate.mean), estimate.se, estimate.df), bound)
    low, high = map(float, estimate.bounds(0.9))
    return {
        "difference": float(estimate.mean),
        "low": low,
        "high": high,
        "bound": bound,
        "p": p,
        "equivalent": p < 0.05,
    }


def equivalence_test(a: Any, b: Any, bound: float, clusters: Sequence[Any] = ()) -> dict[str, Any]:
    """Whether paired `a` and `b` differ by less than `bound`."""
    return within_bound(_estimate(a, b, clusters)[1], bound)
