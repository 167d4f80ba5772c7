"""Measures of how far an ambiguous sentence admits a second reading.

A delta is the log-probability of the second reading's continuation less that of the first's.
"""

import numpy as np

MOST_UNKNOWN = 0.01
"""The largest share of unknown tokens with which a model can count as reading a language."""


def alpha(ambiguous: np.ndarray, control: np.ndarray) -> np.ndarray:
    """Kamath et al. 2024: how much more the sentence admits the second continuation than its control does."""
    return ambiguous - control


def calibrated(ambiguous: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 at an item's control for the first reading, and 1 at the mean distance on to the control for the
    second.

    An item's own distance would do as the unit too, but it can be near 0.
    """
    return (ambiguous - first) / np.mean(second - first)
