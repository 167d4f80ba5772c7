"""How alike two mean profiles are, such as maps of effects, with an interval over all that was sampled."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wuglab.stats.intervals import Interval, clustered

_STEP = 1e-6
Gap = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From two profiles to a vector whose squared length is 1 less their similarity."""


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _centred(profiles: np.ndarray) -> np.ndarray:
    return profiles - profiles.mean(-1, keepdims=True)


def _squared_length(rows: np.ndarray, clusters: Sequence[ArrayLike]) -> Interval:
    """Of the rows' mean. The length is linearised along the mean itself. Noise in the other directions only
    lengthens a vector, so the lower bound is reduced by as much as that noise can be expected to add."""
    mean = rows.mean(0)
    if not mean.any():
        return Interval(0.0, 0.0, 0.0)
    length, low, high = clustered(rows @ (mean / _length(mean)), clusters).interval()
    sums = (pd.DataFrame(rows - mean).groupby(np.asarray(way)).sum().to_numpy() for way in clusters)
    noise = sum((own**2).sum() * len(own) / max(len(own) - 1, 1) for own in sums) / len(rows) ** 2
    return Interval(length**2, float(np.maximum(np.maximum(low, 0) ** 2 - noise, 0)), high**2)


def _similarity(gap: Gap, first: np.ndarray, second: np.ndarray, clusters: Sequence[ArrayLike]) -> Interval:
    """By the delta method, with each row's influence on the gap found by a small step towards it."""
    a, b = first.mean(0), second.mean(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        influence = (gap(a + _STEP * (first - a), b + _STEP * (second - b)) - gap(a, b)) / _STEP
    if not np.isfinite(influence).all():
        return Interval(np.nan, np.nan, np.nan)
    mean, low, high = _squared_length(gap(a, b) + influence - influence.mean(0), clusters)
    return Interval(1 - mean, float(np.maximum(1 - high, -1)), 1 - low)


def concordance(first: np.ndarray, second: np.ndarray, clusters: Sequence[ArrayLike]) -> Interval:
    """`2ab / (aa + bb)` for the means of paired `[rows, cells]`, which is Lin's concordance taken about 0.

    It is 1 for equal profiles, 0.8 if one is half of the other, and 0 if one is empty.
    """
    return _similarity(lambda a, b: (a - b) / np.hypot(_length(a), _length(b)), first, second, clusters)


def correlation(first: np.ndarray, second: np.ndarray, clusters: Sequence[ArrayLike]) -> Interval:
    """Pearson's, over the cells of the means of paired `[rows, cells]`, so that their sizes do not count.

    A profile that may be flat has no shape, and the interval is then from -1 to 1.
    """
    first, second = _centred(first), _centred(second)
    found = _similarity(lambda a, b: (a / _length(a) - b / _length(b)) / 2**0.5, first, second, clusters)
    if np.isnan(found.mean) or all(_squared_length(rows, clusters).low > 0 for rows in (first, second)):
        return found
    return Interval(found.mean, -1.0, 1.0)
