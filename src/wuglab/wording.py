"""Numbers and lists as they stand in a sentence or a table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd


def number(value: Any, digits: int = 2) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)


def p_value(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}" if value >= 0.001 else f"{value:.1e}"


def bounded(estimate: Iterable[float], digits: int = 2) -> str:
    """A mean and the bounds of its interval, as in `0.52 [0.41, 0.63]`."""
    centre, *bounds = estimate
    mean, low, high = (number(float(value), digits) for value in (centre, *bounds))
    return mean if low == "–" or bounds[0] == bounds[1] else f"{mean} [{low}, {high}]"


def listed(parts: Iterable[str]) -> str:
    *others, last = list(parts) or [""]
    return f"{', '.join(others)} and {last}" if others else last
