"""The figures and tables of a factorial design."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.effects.terms import varying
from wuglab.report.page import Block, Figure, Section, Table, spread
from wuglab.report.style import in_order, means_with_intervals, panels

if TYPE_CHECKING:
    from wuglab.analyses.effects import Effects

_MOST_LINES = 12


def _by_region(table: pd.DataFrame, colour: str, regions: list[str], label: str, zero: float | None) -> Any:
    """A line breaks at a region in which it has no value."""
    shown = [name for name in regions if name in set(table["region"])]
    keys = {"model": table["model"].unique(), colour: table[colour].unique()[:_MOST_LINES], "region": shown}
    grid = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    table = in_order(grid.merge(table, how="left"), colour, "region")
    slanted = p9.element_text(rotation=25, ha="right") if sum(map(len, regions)) > 70 else p9.element_text()
    return (
        means_with_intervals(table, "region", colour, zero, 0.4)
        + p9.labs(x="Region", y=label)
        + panels(table, None, height=2.3 if table["model"].nunique() == 1 else 1.8)
        + p9.guides(colour=p9.guide_legend(nrow=-(-table[colour].nunique() // 4)))
        + p9.theme(axis_text_x=slanted)
    )


def section(analysis: "Effects", tables: Tables) -> Section:
    effects, means = tables["effects"].rename(columns={"estimate": "mean"}), tables["means"]
    regions, factors = list(tables["scores"]["region"].unique()), list(varying(tables.stimuli.levels()))
    terms = [term.name for term in analysis.terms(tables.stimuli)]
    if effects.empty:
        return Section("Effects", ["No region has words in all the conditions that any term compares."])
    cells = means[["model", "region", "mean", "low", "high"]].assign(
        cell=means[factors].astype(str).agg(", ".join, axis=1)
    )
    blocks: list[Block] = [
        "The effect of a factor is its second level less its first, averaged over the other factors. With "
        "more levels, each is set against the first. An interaction is the difference of those "
        "differences. Each is measured within items, and is left out where a condition that it needs has "
        "no words in the region.",
        Figure(
            "effects",
            _by_region(effects, "term", regions, "Effect on surprisal (bits)", 0),
            "Each term by region, with 95% intervals over items."
            + f" Only the first {_MOST_LINES} terms are drawn." * (effects["term"].nunique() > _MOST_LINES),
        ),
        Table(spread(effects, ["model", "region"], "term", order=terms), "Each term by region, in bits."),
        Figure(
            "regions",
            _by_region(cells, "cell", regions, "Surprisal (bits)", None),
            f"Mean surprisal by {', '.join(factors)}, with 95% within-item intervals. "
            "Empty regions are left out."
            + f" Only the first {_MOST_LINES} conditions are drawn."
            * (cells["cell"].nunique() > _MOST_LINES),
        ),
    ]
    fits = tables["mixed_effects"]
    if len(fits):
        shown = fits[fits["term"] != "(Intercept)"].drop(columns=["formula", "low", "high"])
        shown = shown.assign(note=shown["note"].fillna("").str.partition(":")[0])
        caption = (
            "A mixed model for each region, by REML with Satterthwaite's degrees of freedom: "
            f"{fits['formula'].iloc[0]}."
        )
        blocks.append(Table(shown, caption))
    return Section("Effects", blocks)
