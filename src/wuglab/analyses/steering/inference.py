"""How far each push moves the preference, beside random directions."""

from collections.abc import Iterator

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.directions import LABELS
from wuglab.analyses.estimates import estimate, estimates
from wuglab.analyses.readings.inference import NO_PLACEBO, competence_checks
from wuglab.analyses.readings.summaries import with_clusters
from wuglab.findings import Check, Finding
from wuglab.sources.scope.languages import ROLES
from wuglab.wording import number

SETTING = ["model", "labels", "language", "construction", "layer", "position"]


def _slopes(steered: pd.DataFrame) -> pd.DataFrame:
    """The shift per unit of alpha for the fitted direction, and the steepest random one in its cell.

    The interval is widened for the number of layers and positions tried in its cell.
    """
    pushes = steered[steered["edit"] == "add"]
    pushes = pushes.assign(x=pushes["alpha"] - pushes.groupby(SETTING)["alpha"].transform("mean"))
    sums = (
        pushes.assign(xy=pushes["x"] * pushes["shift"], xx=pushes["x"] ** 2)
        .groupby([*SETTING, "draw", "item", *ROLES], sort=False)[["xy", "xx"]]
        .sum()
    )
    slopes = with_clusters((sums["xy"] / sums["xx"]).rename("slope").reset_index())
    rows = []
    for _, cell in slopes[slopes["draw"] == 0].groupby(SETTING[:4], sort=False):
        tried = cell.groupby(SETTING, sort=False)
        rows += [
            (*key, *estimate(part, "slope", level=1 - 0.05 / len(tried)), len(part)) for key, part in tried
        ]
    fitted = pd.DataFrame(rows, columns=[*SETTING, "mean", "low", "high", "n"])
    random = slopes[slopes["draw"] > 0].groupby([*SETTING, "draw"])["slope"].mean()
    chance = random.abs().groupby(SETTING[:4]).max()
    found = fitted.astype({"layer": int}).merge(chance.rename("steepest_random").reset_index())
    return found.assign(steers=found["low"] > found["steepest_random"])


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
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


def findings(tables: Tables) -> Iterator[Finding]:
    slopes = tables.get("steering_slopes", pd.DataFrame(columns=SETTING))
    for (model, labels, code, construction), tried in slopes.groupby(SETTING[:4], sort=False):
        best = tried.sort_values(["steers", "mean"]).iloc[-1]
        cell = f"{tables.stimuli.language_files[code].name} {construction}"
        random = f"The steepest random direction gives {number(best['steepest_random'], 3)}"
        yield Finding(
            model=model,
            key=f"steering_{code}_{construction}_{labels}",
            question=f"In {cell}, does a push along the direction from {LABELS[labels]} change the reading?",
            yes="The push changes the reading",
            no="The push does not change the reading",
            measure=f"at layer {best['layer']} and the {best['position']}, each unit of it shifts the "
            "preference by",
            estimate=(best["mean"], best["low"], best["high"]),
            unit="nats",
            smallest=0.05,
            checks=[
                *competence_checks(tables, model, code),
                Check("random_directions", best["steers"], "random directions do as well", random, "yes"),
                NO_PLACEBO,
            ],
        )
