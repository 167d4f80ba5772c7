"""The figure and table of the new words' movement."""

import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.movement.inference import trained
from wuglab.report.page import Figure, Section, Table, spread
from wuglab.report.style import colours, in_order, look, panels
from wuglab.wording import listed


def section(tables: Tables) -> Section:
    moved, feature, levels = trained(tables), tables.stimuli.contrast.name, tables.stimuli.contrast.levels
    arrows = in_order(moved.rename(columns={feature: "level"}), "condition", "level")
    real = in_order(tables["reference"].rename(columns={feature: "level"}), "level")
    head = p9.arrow(length=0.05, type="closed")
    plot = (
        p9.ggplot(arrows, p9.aes("x", "y", colour="level"))
        + p9.geom_point(data=real, size=1 if len(real) > 200 else 2, alpha=0.4, stroke=0, show_legend=False)
        + p9.geom_segment(p9.aes("x_start", "y_start", xend="x", yend="y"), arrow=head, size=0.35, alpha=0.8)
        + colours(levels)
        + p9.labs(x="First principal component", y="Second principal component")
    )
    several = arrows["model"].nunique()
    plot += (
        [p9.facet_wrap(["model", "condition"], scales="free", nrow=several), look(0.9 + 2.4 * several)]
        if several > 1
        else panels(arrows, "condition")
    )
    count = listed([str(n // len(levels)) for n in real.groupby("model", sort=False).size()])
    caption = (
        f"Each arrow is one seed's word, from its start to where it was kept. The dots are {count} real "
        "words in each of their forms, on which the plane is fitted."
    )
    axis = (
        f"the axis from the mean real {levels[1]} word to the mean real {levels[0]} word"
        if len(levels) == 2
        else "each word's own axis, from real words of the other levels to those of its level"
    )
    table = Table(
        spread(tables["movement_summary"], ["model", "measure", "condition"], feature, 3),
        f"Movement along {axis}, with 95% intervals over seeds. Untrained words do not move.",
    )
    return Section("Movement", [Figure("movement", plot, caption), table])
