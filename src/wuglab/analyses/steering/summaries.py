"""How far each push moves the preference, beside other directions."""

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimate, estimates
from wuglab.analyses.readings.summaries import with_clusters
from wuglab.sources.scope.languages import ROLES

SETTING = ["model", "labels", "language", "construction", "layer", "position"]
SCOPE_SETTING = ["model", "fitted_on", "language", "construction"]


def _per_unit(pushes: pd.DataFrame, keys: list[str], shifts: list[str]) -> pd.DataFrame:
    """For each item, the slope of each of the `shifts` on alpha."""
    keys, x = [*keys, "item", *ROLES], pushes["alpha"] - pushes.groupby(keys)["alpha"].transform("mean")
    sums = pushes[shifts].mul(x, axis=0).assign(xx=x**2).groupby([pushes[k] for k in keys], sort=False).sum()
    return with_clusters(sums[shifts].div(sums["xx"], axis=0).reset_index())


def selectivities(tables: Tables) -> pd.DataFrame:
    """The `effect` is how much more a unit of push moves the sentence with both quantifiers than others."""
    keys = [*SCOPE_SETTING, "layer", "position", "direction"]
    slopes = _per_unit(tables["scope_steering_by_item"], keys, ["both", "others"])
    return slopes.assign(effect=slopes["both"] - slopes["others"])


def _slopes(steered: pd.DataFrame) -> pd.DataFrame:
    """The shift per unit of alpha for the fitted direction, and the steepest random one in its cell.

    The interval is widened for the number of layers and positions tried in its cell.
    """
    slopes = _per_unit(steered[steered["edit"] == "add"], [*SETTING, "draw"], ["shift"])
    rows = []
    for _, cell in slopes[slopes["draw"] == 0].groupby(SETTING[:4], sort=False):
        tried = cell.groupby(SETTING, sort=False)
        rows += [
            (*key, *estimate(part, "shift", level=1 - 0.05 / len(tried)), len(part)) for key, part in tried
        ]
    fitted = pd.DataFrame(rows, columns=[*SETTING, "mean", "low", "high", "n"])
    random = slopes[slopes["draw"] > 0].groupby([*SETTING, "draw"])["shift"].mean()
    chance = random.abs().groupby(SETTING[:4]).max()
    found = fitted.astype({"layer": int}).merge(chance.rename("steepest_random").reset_index())
    return found.assign(steers=found["low"] > found["steepest_random"])


def _of_the_notes(tables: Tables) -> dict[str, pd.DataFrame]:
    keys = [*SETTING, "direction"]
    if "steering_by_item" not in tables:
        return {"steering": pd.DataFrame(columns=[*keys, "alpha", "shift"])}
    steered, found = with_clusters(tables["steering_by_item"]), {}
    for name, edit, by in (("steering", "add", [*keys, "alpha"]), ("ablation", "ablate", keys)):
        rows = steered[steered["edit"] == edit]
        costs = rows.groupby(by, sort=False).agg(flips=("flipped", "mean"), fluency=("fluency", "mean"))
        found[name] = (
            estimates(rows, "shift", by).rename(columns={"mean": "shift"}).join(costs.reset_index(drop=True))
        )
    return found | {"steering_slopes": _slopes(steered)}


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    found = _of_the_notes(tables)
    if "scope_steering_by_item" in tables:
        keys = [*SCOPE_SETTING, "layer", "position", "direction"]
        slopes = selectivities(tables)
        parts = slopes.groupby(keys, sort=False)[["both", "others"]].mean().reset_index(drop=True)
        found["scope_steering"] = estimates(slopes, "effect", keys).join(parts)
    return found
