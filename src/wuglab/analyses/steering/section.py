"""Figures and a table of steering."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.directions import LABELS
from wuglab.analyses.steering.inference import SETTING
from wuglab.report.page import Figure, Section, Table, interval_texts
from wuglab.report.style import in_order, look, means_with_intervals


def _figures(steering: pd.DataFrame) -> Iterator[Figure]:
    for index, ((model, labels), part) in enumerate(steering.groupby(["model", "labels"], sort=False), 1):
        part = part.assign(
            panel=part["language"] + "-" + part["construction"] + ", layer " + part["layer"].astype(str)
        )
        part = in_order(part.rename(columns={"shift": "mean"}), "panel", "direction", "position")
        plot = (
            means_with_intervals(part, "alpha", "direction", 0, 0)
            + p9.facet_grid("position", "panel")
            + look(0.9 + 1.5 * part["position"].nunique())
        )
        plot += [
            p9.labs(x="Alpha (distances between the class means)", y="Shift towards inverse (nats)"),
            p9.theme(strip_text_x=p9.element_text(size=8 if part["panel"].nunique() < 6 else 6)),
        ]
        yield Figure(
            f"steering-{index}-{labels}",
            plot,
            f"Steering {model} with labels from {LABELS[labels]}, beside the mean of random directions of "
            "the same length.",
        )


def section(tables: Tables) -> Section:
    if "steering_slopes" not in tables:
        return Section("Steering", [])
    steering, slopes = tables["steering"], tables["steering_slopes"]
    strongest = steering[
        (steering["alpha"].abs() == steering["alpha"].abs().max()) & (steering["direction"] == "fitted")
    ]
    costs = strongest.groupby(SETTING, sort=False, as_index=False)[["flips", "fluency"]].mean()
    ablated = (
        tables["ablation"].pivot(index=SETTING, columns="direction", values="shift").add_prefix("ablating_")
    )
    shown = slopes.assign(slope=interval_texts(slopes, 3))[[*SETTING, "slope", "steepest_random", "steers"]]
    method = (
        "Steering uses the layer that separates the readings best, and the one where a push moves "
        "development items most."
    )
    caption = (
        "The shift for each unit of alpha, with an interval widened for the settings tried in its cell; "
        "the share of preferences flipped and the change in log-probability per token at the strongest "
        "push; and the shift when the direction is set to its mean."
    )
    return Section(
        "Steering",
        [method, *_figures(steering), Table(shown.merge(costs).merge(ablated.reset_index()), caption)],
    )
