"""Figures of the interventions' log odds."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9

from wuglab.report.contrast.run import CLUSTERS, CUES, Run
from wuglab.report.page import Figure
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.stats.intervals import interval

_ODDS = "Log odds-ratio"


def odds_figures(
    run: Run, items: pd.DataFrame, best: pd.DataFrame, by_seed: pd.DataFrame, bases: pd.DataFrame
) -> Iterator[Figure]:
    real = items[(items["condition"] == "real") & (items["method"] != "atp")]
    if len(real):
        layers = in_order(
            run.labelled(interval(real, "odds", ["model", "method", *run.factors, "layer"], CLUSTERS)),
            "method",
            "cell",
        )
        layers["cell"] = layers["cell"].cat.rename_categories(lambda value: f"{run.axis}: {value}")
        plot = (
            means_with_intervals(layers.astype({"layer": int}), "layer", "method", 0, 0)
            + panels(layers, "cell")
            + p9.labs(x="Layer", y=_ODDS)
        )
        yield Figure(
            "odds-by-layer",
            plot + p9.guides(colour=p9.guide_legend(nrow=1)),
            "Held-out real words: each method's effect by layer, with 95% intervals.",
        )
    words = in_order(
        run.labelled(interval(best, "odds", ["model", "condition", "method", *run.factors], CLUSTERS)),
        "condition",
        "method",
        "cell",
    )
    plot = (
        means_with_intervals(words, "cell", "condition", 0, 0.5)
        + panels(words, "method")
        + p9.labs(x=run.axis, y=_ODDS)
    )
    yield Figure(
        "odds-by-condition",
        plot,
        "Real and new words, at each method's best layer, with 95% intervals over seeds and items.",
    )
    seeds = (
        by_seed[by_seed["condition"].isin(CUES)]
        .groupby(["model", "condition", "method", "seed"], sort=False, as_index=False)["odds"]
        .mean()
    )
    if len(seeds):
        plot = p9.ggplot(
            in_order(seeds, "condition", "method", "seed"),
            p9.aes("seed", "odds", colour="condition", shape="condition"),
        )
        plot += [
            p9.geom_hline(yintercept=0, linetype="dashed", size=0.4),
            p9.geom_point(size=1.8),
            colours(seeds["condition"]),
            *panels(seeds, "method", height=1.8),
        ]
        yield Figure(
            "odds-by-seed", plot + p9.labs(x="Seed", y=_ODDS), "The same effect for each seed's words."
        )
    if len(bases):
        shown = in_order(bases, "condition", "component", "top")
        plot = (
            means_with_intervals(shown, "top", "component", 0)
            + panels(shown, "condition")
            + p9.labs(x="Units patched", y=_ODDS)
        )
        yield Figure(
            "attribution",
            plot,
            "Attribution patching by the number of units and the component that they are taken from, for "
            "the first seed.",
        )
