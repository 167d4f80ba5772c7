"""Tables and figures of the directions for scope, and of steering along them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import plotnine as p9

from wuglab.report.page import Figure, Report, Section, Table, bounded, number
from wuglab.report.scope.questions import SOURCES, third_question
from wuglab.report.scope.run import WORDS, Run
from wuglab.report.style import colours, in_order, look, means_with_intervals, panels
from wuglab.stats.intervals import interval

_SETTING = ["model", "labels", "language", "construction", "layer", "position"]


def _slopes(steered: pd.DataFrame) -> pd.DataFrame:
    """The shift per unit of alpha for the fitted direction, and the steepest random one in its cell.

    The interval is widened for the number of layers and positions tried in its cell.
    """
    pushes = steered[steered["edit"] == "add"]
    pushes = pushes.assign(x=pushes["alpha"] - pushes.groupby(_SETTING)["alpha"].transform("mean"))
    sums = (
        pushes.assign(xy=pushes["x"] * pushes["shift"], xx=pushes["x"] ** 2)
        .groupby([*_SETTING, "draw", "item", *WORDS], sort=False)[["xy", "xx"]]
        .sum()
    )
    slopes = (sums["xy"] / sums["xx"]).rename("slope").reset_index()
    fitted = pd.concat(
        interval(part, "slope", _SETTING, WORDS, level=1 - 0.05 / len(part[_SETTING].drop_duplicates()))
        for _, part in slopes[slopes["draw"] == 0].groupby(_SETTING[:4], sort=False)
    )
    random = slopes[slopes["draw"] > 0].groupby([*_SETTING, "draw"])["slope"].mean()
    chance = random.abs().groupby(_SETTING[:4]).max()
    found = fitted.astype({"layer": int}).merge(chance.rename("steepest_random").reset_index())
    return found.assign(steers=found["low"] > found["steepest_random"])


def _direction_blocks(run: Run) -> Iterator[Any]:
    auc, classes = run.tables["auc"], run.tables["classes"]
    yield Table(
        classes,
        "The items in each class, and the layer that separates development items best. A class that is too "
        "small gives no direction.",
    )
    own = auc[auc["fitted_on"] == auc["tested_on"]].rename(columns={"auc": "mean"}).assign(low=float("nan"))
    if own.empty:
        return
    own = in_order(own, "method", "fitted_on", "labels")
    plot = (
        means_with_intervals(own, "layer", "method", 0.5, 0)
        + panels(own, "fitted_on", ["labels"], 1.7)
        + p9.labs(x="Layer", y="Held-out AUC")
    )
    yield Figure(
        "auc",
        plot + p9.coord_cartesian(ylim=(0, 1)),
        "Separation of held-out words by layer, beside shuffled labels and a probe on the words' embeddings "
        "alone.",
    )
    projections = run.tables["projections"].query("fitted_on == tested_on")
    centred = projections.groupby(["model", "labels", "fitted_on"])["projection"].transform(
        lambda x: (x - x.mean()) / (x.std() or 1)
    )
    shown = in_order(
        projections.assign(projection=centred).sort_values("reading", ascending=False, kind="stable"),
        "reading",
        "fitted_on",
        "labels",
    )
    plot = (
        p9.ggplot(shown, p9.aes("projection", fill="reading"))
        + p9.geom_histogram(bins=24, alpha=0.65, position="identity")
        + colours(shown["reading"], p9.scale_fill_manual)
    )
    plot += [
        *panels(shown, "fitted_on", ["labels"], 1.5, "free_y"),
        p9.labs(x="Projection (standard deviations)", y="Held-out items"),
    ]
    yield Figure(
        "projections",
        plot,
        "Held-out items projected on the difference of means, at the chosen layer. Positive is inverse.",
    )
    chosen = (
        classes.dropna(subset="layer")
        .astype({"layer": int})[["model", "labels", "cell", "layer"]]
        .rename(columns={"cell": "fitted_on"})
    )
    transfer = in_order(auc[auc["method"] == "diffmean"].merge(chosen), "fitted_on", "tested_on", "labels")
    plot = p9.ggplot(
        transfer.assign(text=transfer["auc"].map(number)), p9.aes("tested_on", "fitted_on", fill="auc")
    ) + p9.geom_tile(show_legend=False)
    plot += [
        p9.geom_text(p9.aes(label="text"), size=8),
        p9.scale_fill_gradient2(low="#e69f00", mid="white", high="#56b4e9", midpoint=0.5, limits=(0, 1)),
    ]
    yield Figure(
        "transfer",
        plot + panels(transfer, "labels", height=1.5) + p9.labs(x="Tested on", y="Fitted on"),
        "Transfer: the AUC of each direction, at its chosen layer, in every language and construction.",
    )
    if "cosines" in run.tables:
        cosines = (
            run.tables["cosines"]
            .assign(pair=lambda t: t["a"] + " with " + t["b"], low=float("nan"))
            .rename(columns={"cosine": "mean"})
        )
        plot = means_with_intervals(in_order(cosines, "pair", "labels"), "layer", "pair", 0, 0) + panels(
            cosines, "labels", height=1.7
        )
        yield Figure(
            "cosines",
            plot + p9.labs(x="Layer", y="Cosine"),
            "The cosine between the differences of means of two cells.",
        )


def _steering_figures(steering: pd.DataFrame) -> Iterator[Figure]:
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
            f"Steering {model} with labels from {SOURCES[labels]}, beside the mean of random directions of "
            "the same length.",
        )


def add_mechanisms(run: Run, report: Report) -> None:
    keys, slopes = [*_SETTING, "direction"], None
    report.tables["steering"] = pd.DataFrame(columns=[*keys, "alpha", "shift"])
    if "classes" in run.tables:
        report.sections.append(Section("Directions", list(_direction_blocks(run))))
    if "steering_by_item" in run.tables:
        steered = run.tables["steering_by_item"]
        for name, edit, by in (("steering", "add", [*keys, "alpha"]), ("ablation", "ablate", keys)):
            rows = steered[steered["edit"] == edit]
            costs = (
                rows.groupby(by, sort=False)
                .agg(flips=("flipped", "mean"), fluency=("fluency", "mean"))
                .reset_index(drop=True)
            )
            report.tables[name] = (
                interval(rows, "shift", by, WORDS).rename(columns={"mean": "shift"}).join(costs)
            )
        report.tables["steering_slopes"] = slopes = _slopes(steered)
        steering = report.tables["steering"]
        strongest = steering[
            (steering["alpha"].abs() == steering["alpha"].abs().max()) & (steering["direction"] == "fitted")
        ]
        costs = strongest.groupby(_SETTING, sort=False, as_index=False)[["flips", "fluency"]].mean()
        ablated = (
            report.tables["ablation"]
            .pivot(index=_SETTING, columns="direction", values="shift")
            .add_prefix("ablating_")
            .reset_index()
        )
        table = (
            slopes.assign(slope=[bounded(row, 3) for _, row in slopes.iterrows()])[
                [*_SETTING, "slope", "steepest_random", "steers"]
            ]
            .merge(costs)
            .merge(ablated)
        )
        caption = (
            "The shift for each unit of alpha, with an interval widened for the settings tried in its cell; "
            "the share of preferences flipped and the change in log-probability per token at the strongest "
            "push; and the shift when the direction is set to its mean."
        )
        report.sections.append(Section("Steering", [*_steering_figures(steering), Table(table, caption)]))
    report.findings += third_question(run, slopes)
