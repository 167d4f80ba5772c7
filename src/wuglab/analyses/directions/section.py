"""Figures of how well each direction separates the readings."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9
from sklearn.metrics import roc_curve

from wuglab.analyses.base import Tables
from wuglab.report.page import Block, Figure, Section, Table
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.wording import number


def _roc(projections: pd.DataFrame) -> Figure:
    keys, curves = ["model", "labels", "fitted_on"], []
    for key, own in projections.groupby(keys, sort=False):
        false, true, _ = roc_curve(own["reading"].isin(["inverse", "indefinite"]), own["projection"])
        curves.append(pd.DataFrame({**dict(zip(keys, key)), "false": false, "true": true}))
    shown = in_order(pd.concat(curves), *keys[1:])
    plot = p9.ggplot(shown, p9.aes("false", "true", colour="fitted_on")) + [
        p9.geom_abline(linetype="dashed", colour="#777777", size=0.4),
        p9.geom_path(),
        colours(shown["fitted_on"]),
        *panels(shown, "labels", height=1.9),
        p9.scale_x_continuous(breaks=[0, 0.5, 1]),
        p9.labs(x="False positive rate", y="True positive rate"),
    ]
    return Figure("roc", plot, "The ROC curves of the same projections.")


def _blocks(tables: Tables) -> Iterator[Block]:
    auc, classes = tables["auc"], tables["classes"]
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
    projections = tables["projections"].query("fitted_on == tested_on")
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
        "Held-out items projected on the difference of means, at the chosen layer. Positive is inverse, or "
        "for the interaction, the indefinite.",
    )
    yield _roc(projections)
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
    if "cosines" in tables:
        cosines = (
            tables["cosines"]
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


def section(tables: Tables) -> Section:
    method = (
        "Directions are read at the sentence's full stop. They are fitted on one set of subjects, objects "
        "and verbs, their layer is chosen on a second, and they are tested on a third. Layers count from 0. "
        "The labels 'scope' compare what the universal adds beside an indefinite and beside a specific "
        "determiner, and the others are the notes'. No answer rests on separation alone: a model mixes any "
        "two words, and the notes' controls differ in the noun's number."
    )
    return Section("Directions", [method, *_blocks(tables)] if "classes" in tables else [])
