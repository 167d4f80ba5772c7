"""The standard error of a mean whose observations are clustered in several crossed or nested ways."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from wuglab.errors import WuglabError


@dataclass(frozen=True)
class Clustering:
    """One way to cluster rows: each row's cluster, numbered in order of appearance, and clusters' sizes."""

    codes: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray | pd.Series) -> "Clustering":
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        return cls(codes, np.bincount(codes))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def effective_count(self) -> float:
        """Kish's: the number of equal clusters that would tell as much."""
        return float(len(self.codes) ** 2 / (self.sizes @ self.sizes))

    def nested_in(self, other: "Clustering") -> bool:
        owners = np.empty(len(self), dtype=other.codes.dtype)
        owners[self.codes] = other.codes
        return np.array_equal(owners[self.codes], other.codes)

    def crossed_with(self, other: "Clustering") -> "Clustering":
        return Clustering.of(self.codes * len(other) + other.codes)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values)


def clusterings(clusters: Sequence[ArrayLike], known: np.ndarray) -> list[Clustering]:
    """The distinct ways in which the `known` rows were sampled, the finest first. With no `clusters`, each
    row is its own cluster. A way with one cluster was not sampled, and is left out."""
    found: list[Clustering] = []
    for cluster in clusters if len(clusters) else [np.arange(len(known))]:
        labels = cluster if isinstance(cluster, np.ndarray | pd.Series) else np.asarray(cluster, dtype=object)
        if labels.shape != known.shape:
            raise WuglabError("Give clusters as a list of columns, each with a label for every value.")
        way = Clustering.of(labels if known.all() else labels[known])
        if len(way) > 1 and not any(len(way) == len(w) and np.array_equal(way.codes, w.codes) for w in found):
            found.append(way)
    return sorted(found, key=len, reverse=True)


def _variance(way: Clustering, sums: np.ndarray) -> float:
    """CR2, which is CR1 when clusters are of one size, and is unbiased when they are not."""
    rows = len(way.codes)
    return float((sums**2 / (1 - way.sizes / rows)).sum() / rows**2)


def _interaction(residuals: np.ndarray, ways: Sequence[Clustering], variances: np.ndarray) -> float:
    """The variance that two crossed ways both hold: that of their cells, less the two main effects."""
    cells, dfs = ways[0].crossed_with(ways[1]), np.array([len(way) - 1 for way in ways])
    whole, left = _variance(cells, cells.sums(residuals)), len(cells) - 1 - dfs.sum()
    rest = (whole * (len(cells) - 1) - variances @ dfs) / left if left > 0 else whole
    return max(min(rest, whole, variances[0]), 0)


def standard_error(residuals: np.ndarray, ways: Sequence[Clustering], noise: float) -> tuple[float, float]:
    """The standard error of the mean and its degrees of freedom, or NaN if no way's clusters differ by more
    than `noise`.

    The finest way gives its whole variance. Each other way adds only what it has beyond the variance that it
    shares with a finer one, so the residual is counted once. That is the usual multiway
    subtraction, with no term let below 0. Degrees of freedom are Satterthwaite's, lowered if need be until
    the 95% interval is as wide as that of each way alone, since a few clusters often look alike by chance.
    """
    # A way whose clusters all agree, such as seeds that hold copies, has no say in what follows.
    varying = [(w, sums) for w in ways if (np.abs(sums := w.sums(residuals)) > noise * w.sizes).any()]
    if not varying:
        return np.nan, np.nan
    if len(varying) == 1:
        way, sums = varying[0]
        return float(np.sqrt(len(way) / (len(way) - 1) * (sums**2).sum()) / len(residuals)), len(way) - 1
    ways = [way for way, _ in varying]
    variances = np.array([_variance(way, sums) for way, sums in varying])
    dfs = np.array([max(way.effective_count - 1, 1) for way in ways])
    added = variances.copy()
    for place, way in enumerate(ways[1:], 1):
        finer = next((i for i in range(place) if ways[i].nested_in(way)), None)
        if finer is None:
            shared = _interaction(residuals, [ways[0], way], variances[[0, place]])
        else:
            shared = variances[finer]
        added[place] = max(variances[place] - shared, 0)
    se = np.sqrt(added.sum())
    df = 1 / ((variances / added.sum()) ** 2 / dfs)[added > 0].sum()
    widest = (special.stdtrit(dfs, 0.975) * np.sqrt(variances)).max()
    df = max(df, dfs.min())
    if widest > special.stdtrit(df, 0.975) * se:
        df = special.stdtridf(0.975, widest / se)
    return float(se), float(df)
