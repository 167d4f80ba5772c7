"""The tables of the interventions' log odds, with the paper's mixed model."""

import warnings
from typing import TYPE_CHECKING

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import BOUNDS, difference, estimates
from wuglab.analyses.learning import in_usual_order
from wuglab.analyses.mechanisms.maps import before_last_block
from wuglab.errors import WuglabError
from wuglab.interventions.methods import method_named
from wuglab.sources.contrast import CUES
from wuglab.stats.intervals import Estimate
from wuglab.stats.mixed import mixed_model
from wuglab.stats.tests import within_bound

if TYPE_CHECKING:
    from wuglab.analyses.mechanisms import Mechanisms


def best_layers(odds: pd.DataFrame) -> pd.DataFrame:
    """For each model and method, the layer with the highest mean odds, and those odds."""
    means = (
        odds.dropna(subset="layer")
        .groupby(["model", "method", "layer"], sort=False, as_index=False)["odds"]
        .mean()
    )
    return means.loc[means.groupby(["model", "method"], sort=False)["odds"].idxmax()]


def at_layers(items: pd.DataFrame, layers: pd.DataFrame) -> pd.DataFrame:
    """Each method's rows at its layer. A circuit has none, and is always kept."""
    chosen = pd.MultiIndex.from_frame(items[list(layers)].fillna(-1)).isin(pd.MultiIndex.from_frame(layers))
    return items[chosen | items["layer"].isna()]


def _gains(tables: Tables, items: pd.DataFrame) -> pd.DataFrame:
    """Paired differences between conditions, for each method at its best layer before the last."""
    layers = best_layers(before_last_block(tables, tables["development_odds"])).drop(columns="odds")
    rows = []
    for key, own in at_layers(items, layers).groupby(["model", "method", "layer"], sort=False, dropna=False):
        parts = dict(list(own.groupby("condition")))
        for first, second in (*((cue, "untrained") for cue in CUES), ("vision", "language")):
            if first in parts and second in parts:
                rows.append([*key, f"{first} - {second}", *difference(parts[first], parts[second], "odds")])
    return pd.DataFrame(rows, columns=["model", "method", "layer", "comparison", *BOUNDS]).astype(
        {"layer": "Int64"}
    )


def _mixed_model(odds: pd.DataFrame, factors: list[str], bound: float) -> dict[str, pd.DataFrame]:
    """Table 6 of Studdiford and Misra (2026), on the new words' cell means."""
    controls = [name for name in odds["method"].unique() if method_named(name).control]
    cells = odds[odds["condition"].isin(list(CUES)) & ~odds["method"].isin(controls)].dropna(subset="layer")
    cells = cells.rename(columns={"condition": "cue"}).astype({"layer": int})
    terms = [name for name in ("cue", *factors, "method", "model") if cells[name].nunique() > 1]
    formula = f"odds ~ {' + '.join(terms) or '1'} + (1 | layer)"
    none = {"mixed_model": pd.DataFrame(columns=["term", "estimate", "se", "df", "p"])}
    if cells["layer"].nunique() < 2 or len(cells) <= cells["layer"].nunique() + len(terms) + 1:
        return none
    try:
        with warnings.catch_warnings(action="ignore"):  # the table carries the note
            fitted = mixed_model(cells, formula)
    except WuglabError:
        return none
    found = {"mixed_model": fitted.assign(formula=formula)}
    for _, cue in fitted[fitted["term"] == "cuevision"].iterrows():
        test = within_bound(Estimate(cue["estimate"], cue["se"], cue["df"]), bound)
        found["equivalence"] = pd.DataFrame([{"term": cue["term"], **test}])
    return found


def summarise(analysis: "Mechanisms", tables: Tables) -> dict[str, pd.DataFrame]:
    if "odds_by_item" not in tables:
        return {}
    items, factors = in_usual_order(tables["odds_by_item"]), tables.stimuli.cell_factors

    def means(rows: pd.DataFrame, *more: str) -> pd.DataFrame:
        keys = ["model", "method", "layer", *factors, "condition", *more]
        measures = {
            "odds": ("odds", "mean"),
            "accuracy": ("flipped", "mean"),
            "n_items": ("_item", "nunique"),
        }
        rows = rows.assign(_item=rows.groupby(["template", "item"]).ngroup())
        return rows.groupby(keys, sort=False, dropna=False, as_index=False).agg(**measures)

    found = {"odds": means(items)}
    if items.empty:
        return found
    judged = (
        items[items["condition"] == "real"]
        if analysis.choose_layers_on == "test"
        else tables["development_odds"]
    )
    found["layers"] = best_layers(judged).drop(columns="odds")
    found["odds_by_seed"] = means(at_layers(items, found["layers"]), "seed")
    if "rate_by_item" in tables:
        found["odds_by_rate"] = means(at_layers(tables["rate_by_item"], found["layers"]), "rate")
    if len(gains := _gains(tables, items)):
        found["gains"] = gains
    if "attribution_by_item" in tables:
        patched = in_usual_order(tables["attribution_by_item"])
        found["attribution"] = estimates(patched, "odds", ["model", "condition", "component", "top"])
    return found | _mixed_model(found["odds"], factors, analysis.equivalence)
