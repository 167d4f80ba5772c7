"""The figure of accuracy by the number of exposures."""

import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.summaries import CHANCE, MEASURES
from wuglab.report.labels import in_words
from wuglab.report.page import Figure, Section
from wuglab.report.style import in_order, means_with_intervals, panels


def section(tables: Tables) -> Section:
    curve = in_words(tables["curve"].sort_values("exposures", kind="stable"))
    shown = in_order(
        curve.assign(measure=curve["measure"].map(MEASURES)), "exposures", "condition", "measure"
    )
    plot = means_with_intervals(shown, "exposures", "condition", CHANCE)
    plot += [
        p9.labs(x="Exposures of each word", y="Share of items"),
        p9.coord_cartesian(ylim=(0, 1)),
        *panels(shown, "measure"),
    ]
    caption = (
        "Accuracy by the number of exposures, with 95% intervals over seeds, items and words. "
        "A seed's larger draws hold its smaller ones, and 0 is its untrained words."
    )
    if (least := curve["converged"].min()) < 1:
        caption += f" At the worst point, training converged for {least:.0%} of the seeds."
    return Section("Number of exposures", [Figure("curve", plot, caption)])
