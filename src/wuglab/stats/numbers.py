"""Numbers and truth values in a column, however they are stored. A table read from a file holds text."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wuglab.errors import WuglabError

TRUTH = {"true": 1.0, "false": 0.0}
_MISSING = ("", "na", "nan")


def cell_texts(column: pd.Series) -> pd.Series:
    """Each cell as text without outer spaces, and '' where it is missing."""
    return column.astype(object).where(column.notna(), "").map(str).astype(str).str.strip()


def parse_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, with NaN where there is no number, and which cells hold something else."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan), np.zeros(len(column), dtype=bool)
    texts = cell_texts(column).str.lower()
    values = pd.to_numeric(texts, errors="coerce").fillna(texts.map(TRUTH)).to_numpy(dtype=float)
    return values, np.isnan(values) & ~texts.isin(_MISSING).to_numpy()


def as_numbers(values: ArrayLike, what: str) -> np.ndarray:
    """Finite floats, with NaN for missing values. `what` names the values if they are refused."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        numbers = values.astype(float, copy=False)
    else:
        try:
            column = pd.Series(values)
        except (ValueError, TypeError):
            raise WuglabError(f"{what} is not one column. Give a list or a Series of numbers.") from None
        numbers, others = parse_numbers(column)
        if others.any():
            raise WuglabError(f"{what} holds more than numbers ({column[others].iloc[0]!r:.40}). Mend it.")
    if np.isinf(numbers).any():
        raise WuglabError(f"{what} holds an infinite value. Leave that row out.")
    return numbers


def rounding_error(values: ArrayLike, numbers: np.ndarray) -> float:
    """How far apart rounding alone may put two of these `numbers`, which were given as `values`."""
    single = getattr(values, "dtype", None) == np.float32
    return float((2.5e-7 if single else 1e-12) * np.nanmax(np.abs(numbers), initial=0))
