"""The tables of the notes' measures, and of whether each model is fit to be asked."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimates
from wuglab.sources.items import WORD
from wuglab.sources.scope.languages import ROLES
from wuglab.stats.scope import calibrated
from wuglab.stats.tests import paired_test

CELL = ["model", "language", "construction"]
_DELTAS = {"sum": "delta_sum", "mean": "delta_mean"}
_EFFECTS = ("inverse", "delta_sum", "alpha", "calibrated")


def with_clusters(table: pd.DataFrame) -> pd.DataFrame:
    """With the subjects, objects and verbs named as what was sampled."""
    return table.assign(**{WORD + role: table[role] for role in ROLES})


def language_pairs(items: pd.DataFrame) -> Iterator[tuple[str, str, str, str, pd.DataFrame]]:
    """Aligned items of each two languages, with the second language's columns ending in `_b`."""
    for (model, construction), part in items.groupby(["model", "construction"], sort=False):
        for (a, first), (b, second) in combinations(part.groupby("language", sort=False), 2):
            yield model, construction, a, b, first.merge(second, on=["item", *ROLES], suffixes=("", "_b"))


def _counts(items: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, part in items.groupby(CELL, sort=False):
        for measure, column in _DELTAS.items():
            delta, test = part[column], paired_test(part[column])
            row = {
                **dict(zip(CELL, key)),
                "measure": measure,
                "inverse": int((delta > 0).sum()),
                "surface": int((delta < 0).sum()),
            }
            row["share_inverse"] = (delta > 0).mean()
            for name, values in (("delta", delta), ("ratio", np.exp(delta))):
                row |= {
                    f"{name}_mean": values.mean(),
                    f"{name}_median": values.median(),
                    f"{name}_sd": values.std(),
                }
            rows.append(row | {"wilcoxon": test["wilcoxon"], "wilcoxon_p": test["wilcoxon_p"]})
    return pd.DataFrame(rows)


def _agreement(items: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model, construction, a, b, both in language_pairs(items):
        for measure, column in _DELTAS.items():
            first, second = both[column] > 0, both[f"{column}_b"] > 0
            names = ("surface", "inverse")
            patterns = {
                f"{names[i]}_{names[j]}": int(((first == i) & (second == j)).sum())
                for i in (0, 1)
                for j in (0, 1)
            }
            keys = {
                "model": model,
                "construction": construction,
                "languages": f"{a}, {b}",
                "measure": measure,
            }
            rows.append(keys | {"agreement": (first == second).mean()} | patterns)
    return pd.DataFrame(rows)


def _competence(reading: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """A model passes in a language if it reads it, and its two controls pull the preference apart."""
    keys = CELL[:2]
    found = estimates(items, "gap", keys).drop(columns="n")
    found = found.rename(
        columns={"mean": "control_gap", "low": "control_gap_low", "high": "control_gap_high"}
    )
    found["controls_ordered"] = (
        items.assign(ordered=items["gap"] > 0).groupby(keys, sort=False)["ordered"].mean().to_numpy()
    )
    table = reading.merge(found, on=keys)
    table.insert(2, "passed", table["reads"] & (table["control_gap_low"] > 0))
    return table


def _calibrated(items: pd.DataFrame) -> pd.Series:
    """Missing in a cell whose controls are not told apart."""
    found, apart = pd.Series(np.nan, items.index), estimates(items, "gap", CELL)["low"] > 0
    for (_, part), told in zip(items.groupby(CELL, sort=False), apart):
        if told:
            found[part.index] = calibrated(
                part["delta_sum"], part["delta_surface_control"], part["delta_inverse_control"]
            )
    return found


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    items = with_clusters(tables["items"]).eval("gap = delta_inverse_control - delta_surface_control")
    items = items.assign(inverse=items["delta_sum"] > 0, calibrated=_calibrated(items))
    effects = pd.concat(
        [estimates(items, name, CELL, shares=name == "inverse").assign(measure=name) for name in _EFFECTS],
        ignore_index=True,
    )
    effects["parameters"] = effects["model"].map(
        {name: info.parameters for name, info in tables.models.items()}
    )
    other = items.assign(
        change=items["delta_other_separator"] - items["delta_sum"],
        turned=(items["delta_other_separator"] > 0) != items["inverse"],
    )
    separator = other.groupby(CELL, sort=False, as_index=False).agg(
        mean_change=("change", "mean"),
        largest_change=("change", lambda c: c.abs().max()),
        share_reversed=("turned", "mean"),
    )
    agreement = _agreement(items)
    by_word = items.melt([*CELL, "inverse", "delta_sum", "alpha"], list(ROLES), "role", "word")
    return {
        "items": tables["items"].assign(calibrated=items["calibrated"]),
        "competence": _competence(tables["reading"], items),
        "effects": effects,
        "counts": _counts(items),
        "separator": separator,
        "by_word": by_word.groupby([*CELL, "role", "word"], sort=False, as_index=False).mean(),
        "plausibility": estimates(items, "delta_sum", [*CELL, "plausible"]),
    } | ({"agreement": agreement} if len(agreement) else {})
