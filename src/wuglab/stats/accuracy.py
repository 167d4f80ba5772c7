"""The share of minimal pairs, or of a suite's items, that a model gets right."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from wuglab.errors import WuglabError
from wuglab.stats.intervals import groups_of, require_level, share
from wuglab.stats.numbers import TRUTH
from wuglab.stimuli.added import free_name, given_columns, ours, ours_after, place_of
from wuglab.stimuli.columns import Columns, names_of

_TRUTH = TRUTH | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0, "": np.nan}


def is_suite(table: pd.DataFrame) -> bool:
    """Whether this is a result of `suite`, and not of `score` on a table with such columns."""
    names = set(table.columns)
    return {"suite", "item_number", "region_number"} <= names and not {"logprob", "margin"} & names


def _correct(table: pd.DataFrame) -> np.ndarray:
    """1, 0, or NaN for a tie."""
    columns = Columns(table)
    cells = ["" if c is None else str(c).strip().lower() for c in columns.values(ours(table, "correct"))]
    for row, cell in enumerate(cells):
        if cell not in _TRUTH:
            raise WuglabError(
                f"{columns.where(row)}: 'correct' is '{cell:.40}'. Give true, false or nothing."
            )
    correct = np.array([_TRUTH[cell] for cell in cells], dtype=float)
    if ours(table, "correct") != "correct" and (place := place_of(table, "margin")) >= 0:
        # Of results that were joined, only some may have had a `correct` of the user's beside ours.
        margins = pd.to_numeric(table.iloc[:, place], errors="coerce").to_numpy(dtype=float)
        correct = np.where(np.isnan(correct) & (np.abs(margins) > 0), margins > 0, correct)
    return correct


def stimulus_codes(given: pd.DataFrame, passes: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row's stimulus, the same in every pass over the stimuli, such as under each seed.
    Equal rows within one pass are different stimuli."""
    stimuli = pd.Series(pd.util.hash_pandas_object(given.astype(str), index=False).to_numpy())
    return stimuli.groupby([stimuli, stimuli.groupby([stimuli, *passes]).cumcount()]).ngroup().to_numpy()


def _seeds_and_pairs(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's seed and pair, if the same pairs were scored under several seeds of learned words."""
    seed, first = place_of(table, "seed"), place_of(table, "n_tokens_good")
    first -= 2 * (first > 1 and place_of(table, "logprob_good") == first - 2)
    if seed < 0 or (first >= 0 and not ours_after(table, "seed", "correct")):
        return None
    given = (
        table[["suite", "item_number"]]
        if is_suite(table)
        else given_columns(table, seed if first < 0 else first)
    )
    if given.empty:
        return None
    seeds = pd.factorize(table.iloc[:, seed], use_na_sentinel=False)[0]
    pairs = stimulus_codes(given, [seeds])
    repeated = len(set(pairs)) < len(pairs)
    return (seeds, pairs) if repeated else None


def _share(table: pd.DataFrame, level: float) -> dict[str, float]:
    correct = _correct(table)
    decided = ~np.isnan(correct)
    mean, clusters = correct[decided].mean() if decided.any() else np.nan, _seeds_and_pairs(table)
    n = np.float64((len(set(clusters[1][decided])) if clusters else decided.sum()) or np.nan)
    z = special.ndtri((1 + level) / 2)
    half = z * np.sqrt(mean * (1 - mean) / n + z**2 / (4 * n**2))
    low, high = ((mean + z**2 / (2 * n) + sign * half) / (1 + z**2 / n) for sign in (-1, 1))
    if clusters:
        _, lower, higher = share(correct, clusters, level)
        low, high = np.fmin(low, lower), np.fmax(high, higher)
    low, high = np.clip([low, high], 0, 1)
    return {
        "accuracy": mean,
        "low": low,
        "high": high,
        "n": int(decided.sum()),
        "ties": int((~decided).sum()),
    }


def _summary(table: pd.DataFrame, level: float) -> dict[str, float]:
    if is_suite(table):
        # An item's verdict is on each of its rows, and counts where its first condition and region stand.
        names = [name for name in ("condition", "region_number") if name in table]
        firsts = table.groupby(["suite", "item_number"], dropna=False)[names].transform("first")
        return _share(table[(table[names].to_numpy() == firsts.to_numpy()).all(axis=1)], level)
    found, lengths = _share(table, level), [ours(table, f"n_tokens_{side}") for side in ("good", "bad")]
    if all(name in table for name in lengths):
        equal = (table[lengths[0]] == table[lengths[1]]).to_numpy(dtype=bool)
        rest = _share(table[equal], level)
        found |= {"unequal": int((~equal).sum())} | {
            f"{n}_equal": rest[n] for n in ("accuracy", "low", "high")
        }
    return found


def models_in(table: pd.DataFrame) -> list[str]:
    """The column that tells the models of a result apart, in a list, if it has one."""
    if is_suite(table):  # none of its columns is the user's
        return ["model"] if "model" in table else []
    return ours_after(table, "model", "surprisal_raw" if place_of(table, "margin") < 0 else "margin")


def accuracy(table: pd.DataFrame, by: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
    """The share of minimal pairs, or of a suite's items, that a model gets right.

    Args:
        table: A result of `pairs` or `suite`, or any table with a column `correct`.
        by: The columns whose groups each get a row. Models are always kept apart.
        level: The confidence level.

    Returns:
        A row for each model and group: `accuracy`; Wilson's interval, from `low` to `high`; `n`, the rows
        that were decided; and `ties`, those that were not. For pairs, `unequal` counts those whose members
        differ in number of tokens, and `accuracy_equal`, `low_equal` and `high_equal` are for the rest.
        Under several seeds of learned words, a pair is one observation however many seeds scored it, and the
        interval is widened to hold that of `interval`, clustered by seed and pair.
    """
    require_level(level)
    if not isinstance(table, pd.DataFrame):
        raise WuglabError("Give accuracy() the table that pairs() or suite() returned.")
    _correct(table)
    keys = list(dict.fromkeys([*models_in(table), *names_of(by)]))
    return pd.DataFrame(
        [
            key | {free_name(keys, name): value for name, value in _summary(part, level).items()}
            for key, part in groups_of(table, keys)
        ]
    )
