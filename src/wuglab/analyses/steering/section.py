"""Figures and a table of steering."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.directions import LABELS
from wuglab.analyses.steering.summaries import SCOPE_SETTING, SETTING
from wuglab.report.page import Block, Figure, Section, Table, interval_texts
from wuglab.report.style import forest, in_order, look, means_with_intervals

_DIRECTIONS = {"scope": "Scope", "number": "Number", "random": "Strongest random"}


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


def _of_scope(tables: Tables) -> list[Block]:
    slopes, names = (
        tables["scope_steering"],
        {c: own.name for c, own in tables.stimuli.language_files.items()},
    )
    strongest = slopes.loc[slopes["mean"].abs().sort_values(ascending=False).index]
    shown = strongest.assign(direction=strongest["direction"].str.split().str[0].map(_DIRECTIONS))
    shown = shown.drop_duplicates([*SCOPE_SETTING, "direction"]).sort_index()
    shown["cell"] = [
        f"{names[code]} {construction}" + f", from {names[source]}" * (source != code)
        for source, code, construction in shown[SCOPE_SETTING[1:]].to_numpy()
    ]
    columns = ["model", "cell", "layer", "position", "direction", "both", "others", "difference"]
    return [
        "The scope direction is the scope effect's difference of differences, in the activations at the full "
        "stop. It steers scope only if it moves the sentence that has both quantifiers more than the three "
        "that do not, by twice as much as any random direction or the direction of an overt plural does. "
        "All pushes have the same length. The layer and position are chosen on development items.",
        Figure(
            "scope-steering",
            forest(shown, "cell", 0, "direction") + p9.labs(y="Selective shift (nats a unit of push)"),
            "How much more a push moves sentences with both quantifiers than others, with 95% intervals.",
        ),
        Table(
            shown.assign(difference=interval_texts(shown))[columns],
            "The shift towards the plural anaphor for each unit of push, in nats.",
        ),
    ]


def _of_the_notes(tables: Tables) -> list[Block]:
    if "steering_slopes" not in tables:
        return []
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
        "What follows is the notes' own test. A direction for the noun's number passes it too, so no answer "
        "rests on it. Unless layers are given, it uses the one that separates the readings best, and the one "
        "where a push moves development items most."
    )
    caption = (
        "The shift for each unit of alpha, with an interval widened for the settings tried in its cell; "
        "the share of preferences flipped and the change in log-probability per token at the strongest "
        "push; and the shift when the direction is set to its mean."
    )
    return [method, *_figures(steering), Table(shown.merge(costs).merge(ablated.reset_index()), caption)]


def section(tables: Tables) -> Section:
    return Section(
        "Steering", [*(_of_scope(tables) if "scope_steering" in tables else ()), *_of_the_notes(tables)]
    )
