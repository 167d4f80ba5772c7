"""How well projections separate two classes."""

import numpy as np
from scipy.stats import rankdata


def auc_terms(projections: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A term for each row, along the last axis. Their mean is the area under the ROC curve, and the variance
    of their mean is DeLong's, so intervals can be clustered like those of any mean."""
    ranks, terms = rankdata(projections, axis=-1), np.empty(projections.shape)
    terms[..., y] = (ranks[..., y] - rankdata(projections[..., y], axis=-1)) / (~y).sum()
    terms[..., ~y] = 1 - (ranks[..., ~y] - rankdata(projections[..., ~y], axis=-1)) / y.sum()
    auc = terms[..., y].mean(-1, keepdims=True)
    return auc + (terms - auc) / np.where(y, y.mean(), 1 - y.mean())
