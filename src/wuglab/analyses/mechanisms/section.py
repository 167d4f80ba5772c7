"""Figures and tables of the interventions' log odds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.inference import by_condition
from wuglab.analyses.estimates import estimates
from wuglab.analyses.mechanisms.inference import chosen_edit
from wuglab.analyses.mechanisms.summaries import at_layers
from wuglab.report.page import Block, Figure, Section, Table, axis_name, spread, with_cells
from wuglab.report.style import colours, in_order, means_with_intervals, panels
from wuglab.sources.contrast import CUES

if TYPE_CHECKING:
    from wuglab.analyses.mechanisms import Mechanisms

_ODDS = "Log odds-ratio"


def _chosen_figure(tables: Tables, items: pd.DataFrame) -> Iterator[Figure]:
    factors = tables.stimuli.cell_factors
    edits = [(model, *edit) for model in tables.models if (edit := chosen_edit(tables, model))]
    chosen = items.merge(pd.DataFrame(edits, columns=["model", "method", "layer"])) if edits else items[:0]
    if len(chosen):
        shown = with_cells(estimates(chosen, "odds", ["model", "condition", *factors]), factors)
        plot = means_with_intervals(in_order(shown, "condition", "cell"), "cell", "condition", 0, 0.4)
        yield Figure(
            "odds-chosen",
            plot + panels(shown, None) + p9.labs(x=axis_name(factors), y=_ODDS),
            "The effect of the method and layer that the answers rest on, with 95% intervals. "
            "They average over the templates.",
        )


def _figures(tables: Tables, items: pd.DataFrame, best: pd.DataFrame) -> Iterator[Figure]:
    factors, by_seed = tables.stimuli.cell_factors, tables["odds_by_seed"]
    real = items[(items["condition"] == "real") & items["layer"].notna()]
    if len(real):
        layers = in_order(
            with_cells(estimates(real, "odds", ["model", "method", *factors, "layer"]), factors),
            "method",
            "cell",
        )
        layers["cell"] = layers["cell"].cat.rename_categories(lambda value: f"{axis_name(factors)}: {value}")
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
        with_cells(estimates(best, "odds", ["model", "condition", "method", *factors]), factors),
        "condition",
        "method",
        "cell",
    )
    plot = (
        means_with_intervals(words, "cell", "condition", 0, 0.5)
        + panels(words, "method")
        + p9.labs(x=axis_name(factors), y=_ODDS)
    )
    yield Figure(
        "odds-by-condition",
        plot,
        "Real and new words, at each method's best layer, with 95% intervals.",
    )
    seeds = (
        by_seed[by_seed["condition"].isin(list(CUES))]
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
    if len(tables.get("attribution", ())):
        shown = in_order(tables["attribution"], "condition", "component", "top")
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


def _method(analysis: "Mechanisms") -> str:
    push = f"{analysis.push:g}" if analysis.push else "the distance between the class means at its layer"
    return (
        f"Directions are fitted for each template on up to {analysis.train_items} items and tested on up to "
        f"{analysis.test_items} others for each seed, in both directions, at a block's output at the last "
        f"token before the target. Layers count from 0. DAS takes {analysis.das_steps} steps of "
        f"{analysis.das_batch}. "
        + (
            "Only items that the model gets right in both levels are kept. "
            if analysis.correct_only
            else "All items are kept. "
        )
        + (
            "The opposite words change with the slot. "
            if analysis.turn_opposite
            else "Only the slot differs within a pair. "
        )
        + f"The best layers below are picked on {analysis.choose_layers_on} items, and may be the last, "
        "where an edit only reads the behaviour again. The findings use the best layer before it, on "
        f"development items. A push is {push} in length."
    )


def section(analysis: "Mechanisms", tables: Tables) -> Section:
    if "layers" not in tables:
        return Section(
            "Mechanisms", ["No mechanism could be tested: the model gets too few items right in both levels."]
        )
    items = by_condition(tables["odds_by_item"])
    best = at_layers(items, tables["layers"])
    overall = estimates(
        best.assign(layer=best["layer"].astype("str").fillna("all")),
        "odds",
        ["model", "method", "layer", "condition"],
    )
    blocks: list[Block] = [
        "Each method is fitted on real words, before any new word exists. An edit tries to make a base "
        "sentence behave as its source does, and the log odds-ratio says how far the preference moved to "
        "the source's target: 0 is no effect. das, atp and whole copy part of the source's activation, so "
        "they work only if the two words differ there. diffmean, probe and random add a fixed push, which "
        "can work on any word.",
        _method(analysis),
        *_chosen_figure(tables, items),
        *_figures(tables, items, best),
        Table(
            spread(overall, ["model", "method", "layer"], "condition"),
            "Log odds at each method's best layer, over all templates.",
        ),
    ]
    if len(fitted := tables["mixed_model"]):
        note = f" Note: {fitted['note'].iloc[0]}." if fitted["note"].iloc[0] else ""
        caption = (
            f"The paper's model, {fitted['formula'].iloc[0]}, on the new words' cell means, by REML with "
            "Satterthwaite's degrees of freedom. "
            f"It does not pair the cues, and no finding rests on it.{note}"
        )
        blocks.append(Table(fitted[["term", "estimate", "se", "df", "p", "low", "high"]], caption))
    return Section("Mechanisms", blocks)
