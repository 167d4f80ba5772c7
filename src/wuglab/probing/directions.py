"""Directions that separate two classes of activations."""

import warnings
from collections.abc import Callable

import numpy as np

from wuglab.errors import WuglabError


def _diffmean(x: np.ndarray, y: np.ndarray, **_: float) -> np.ndarray:
    return x[y].mean(0) - x[~y].mean(0)


def _probe(x: np.ndarray, y: np.ndarray, *, c: float, **_: float) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=c, max_iter=1000).fit(x, y).coef_[0]


def _pca(x: np.ndarray, _y: np.ndarray, **_: float) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA(1, svd_solver="randomized", random_state=0).fit(x).components_[0]


def _kmeans(x: np.ndarray, _y: np.ndarray, *, seed: int, **_: float) -> np.ndarray:
    from sklearn.cluster import KMeans

    return np.subtract(*KMeans(2, n_init=3, random_state=seed).fit(x).cluster_centers_)


def _lda(x: np.ndarray, y: np.ndarray, **_: float) -> np.ndarray:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    if not (np.ptp(x[y], axis=0).any() or np.ptp(x[~y], axis=0).any()):
        return _diffmean(x, y)  # no scatter within the classes to correct for
    weights = LinearDiscriminantAnalysis().fit(x, y).coef_[0]
    return weights if weights.any() else _diffmean(x, y)


FITTERS: dict[str, Callable[..., np.ndarray]] = {
    "diffmean": _diffmean,
    "probe": _probe,
    "pca": _pca,
    "kmeans": _kmeans,
    "lda": _lda,
}


class NoDirection(WuglabError):
    """The activations give no direction: a class is empty, or the classes do not differ."""


def fit_direction(method: str, x: np.ndarray, y: np.ndarray, seed: int = 0, c: float = 1.0) -> np.ndarray:
    """A unit vector that points towards the rows where `y` is true."""
    if y.all() or not y.any():
        raise NoDirection(f"'{method}' needs items of both classes. Give items of each.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # few distinct rows are normal at a region that holds one word
        x = x.astype(np.float64)
        found = FITTERS[method](x - x.mean(0), y, seed=seed, c=c) if np.ptp(x, axis=0).any() else np.zeros(1)
    if not np.linalg.norm(found) > 1e-9 * np.abs(x).max():
        raise NoDirection(
            f"The classes do not differ at this site, so '{method}' has no direction. Use a later region."
        )
    found = found / np.linalg.norm(found)
    return (found if gap(found, x, y) >= 0 else -found).astype(np.float32)


def random_basis(rank: int, width: int, *seed: int) -> np.ndarray:
    """`[rank, width]`, orthonormal."""
    if not 1 <= rank <= width:
        raise WuglabError(f"The rank is {rank}. Choose one from 1 to {width}.")
    q, r = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, rank)))
    return (q * np.sign(np.diag(r))).T.astype(np.float32)


def gap(direction: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """How far apart the class means are along a direction."""
    return float(_diffmean(x, y) @ direction)
