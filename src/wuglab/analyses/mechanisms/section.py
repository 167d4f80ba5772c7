"""The report's account of the interventions: the maps, and then the edits at the last word."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimates
from wuglab.analyses.learning import in_usual_order
from wuglab.analyses.mechanisms import Mechanisms
from wuglab.analyses.mechanisms.map_section import map_blocks
from wuglab.analyses.mechanisms.summaries import at_layers
from wuglab.report.labels import in_words
from wuglab.report.page import Block, Figure, Section, Table, spread
from wuglab.report.style import WIDTH, colours, forest, in_order, means_with_intervals, panels
from wuglab.sources.contrast import CUES

_ODDS = "Effect (log odds)"
_COMPARISONS = {
    "language - untrained": "Text less untrained",
    "vision - untrained": "Pictures less untrained",
    "vision - language": "Pictures less text",
}


def _gains(tables: Tables) -> Iterator[Block]:
    shown = in_words(tables["gains"], comparison=_COMPARISONS)
    yield Figure(
        "gains",
        forest(shown, "method", 0, "comparison") + p9.labs(y="Difference in log odds"),
        "What each method adds to its effect on untrained words, paired by seed and item, over all "
        "templates and at its best layer before the last. A method shows something about the new words only "
        "if this is above 0.",
    )
    yield Table(spread(shown, ["model", "method"], "comparison"), "The same in numbers.")


def _real_and_new(tables: Tables, items: pd.DataFrame, best: pd.DataFrame) -> Iterator[Figure]:
    def summary(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
        found = estimates(rows, "odds", ["model", *keys, *tables.stimuli.cell_factors])
        return in_words(tables.stimuli.with_cells(found))

    real = items[(items["condition"] == "real") & items["layer"].notna()]
    if len(real):
        layers = in_order(summary(real, "method", "layer"), "method", "cell").astype({"layer": int})
        plot = means_with_intervals(layers, "layer", "method", 0, 0) + panels(layers, "cell")
        yield Figure(
            "odds-by-layer",
            plot + p9.labs(x="Layer", y=_ODDS) + p9.guides(colour=p9.guide_legend(nrow=1)),
            "Held-out real words: each method's effect by layer, with 95% intervals.",
        )
    shown = summary(best, "condition", "method").assign(method=lambda rows: rows["method"].str.wrap(13))
    plot = forest(shown, "condition", 0, "cell", "method", width=WIDTH)
    yield Figure(
        "odds-by-condition",
        plot + p9.labs(y=_ODDS),
        "Real and new words, at each method's best layer, with 95% intervals.",
    )


def _robustness(tables: Tables) -> Iterator[Figure]:
    by_seed = tables["odds_by_seed"]
    for name, rows, axis, caption in (
        ("seed", by_seed[by_seed["condition"].isin(list(CUES))], "Seed", "each seed's words"),
        ("rate", tables.get("odds_by_rate", ()), "Learning rate", "the first seed's words, trained by Adam"),
    ):
        if len(rows):
            means = rows.groupby(["model", "condition", "method", name], sort=False, as_index=False)["odds"]
            shown = in_order(in_words(means.mean()), "condition", "method", name)
            plot = p9.ggplot(shown, p9.aes(name, "odds", colour="condition", shape="condition")) + [
                p9.geom_hline(yintercept=0, linetype="dashed", size=0.4),
                p9.geom_point(size=1.8),
                colours(shown["condition"]),
                *panels(shown, "method", height=1.8),
                p9.labs(x=axis, y=_ODDS),
                p9.theme(axis_text_x=p9.element_text(rotation=90 * (name == "rate"))),
            ]
            yield Figure(f"odds-by-{name}", plot, f"The same effect over all templates, for {caption}.")
    if len(tables.get("attribution", ())):
        shown = in_order(in_words(tables["attribution"]), "condition", "component", "top")
        plot = means_with_intervals(shown, "top", "component", 0) + panels(shown, "condition")
        yield Figure(
            "attribution",
            plot + p9.labs(x="Units patched", y=_ODDS),
            "Attribution patching by the number of units and the component that they are taken from, for "
            "the first seed.",
        )


def _method(analysis: Mechanisms) -> str:
    push = f"{analysis.push:g}" if analysis.push else "the distance between the class means at its layer"
    return (
        "What follows is at the last token before the target, in every template, as in Studdiford and Misra "
        "(2026). No answer rests on it. DAS and the whole vector are interchanged, and so are the units that "
        "attribution patching finds in any layer and region. The other methods add a push, which can move a "
        f"word whatever it has learned; its length is {push}. Directions are fitted on up to "
        f"{analysis.train_items} items and tested on up to {analysis.test_items} others for each seed. DAS "
        f"takes {analysis.das_steps} steps of {analysis.das_batch}. "
        + "Only items that the model gets right in both levels are kept. " * analysis.correct_only
        + "The opposite words change with the slot. " * analysis.turn_opposite
        + f"Best layers are picked on {analysis.choose_layers_on} items, and may be the last."
    )


def _at_the_last_word(analysis: Mechanisms, tables: Tables) -> Iterator[Block]:
    items = in_usual_order(tables["odds_by_item"])
    best = at_layers(items, tables["layers"])
    yield _method(analysis)
    yield from _gains(tables) if "gains" in tables else ()
    yield from _real_and_new(tables, items, best)
    yield from _robustness(tables)
    named = best.assign(layer=best["layer"].astype("str").fillna("all"))
    overall = in_words(estimates(named, "odds", ["model", "method", "layer", "condition"]))
    yield Table(
        spread(overall, ["model", "method", "layer"], "condition"),
        "Log odds at each method's best layer, over all templates.",
    )
    if len(fitted := tables["mixed_model"]):
        note = f" Note: {fitted['note'].iloc[0]}." if fitted["note"].iloc[0] else ""
        yield Table(
            fitted[["term", "estimate", "se", "df", "p", "low", "high"]],
            f"The paper's model, {fitted['formula'].iloc[0]}, on the new words' cell means, by REML with "
            f"Satterthwaite's degrees of freedom. It does not pair the cues.{note}",
        )


def section(analysis: Mechanisms, tables: Tables) -> Section:
    blocks = list(map_blocks(tables)) if "map" in tables else []
    if "layers" in tables:
        return Section("Mechanisms", [*blocks, *_at_the_last_word(analysis, tables)])
    return Section("Mechanisms", [*blocks, "The model gets too few items right in both levels to test more."])
