"""The figure and table of the new words' movement."""

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.movement.inference import trained
from wuglab.report.labels import in_words
from wuglab.report.page import Block, Figure, Section, Table, interval_texts
from wuglab.report.style import colours, forest, in_order, look, panels
from wuglab.wording import listed


def section(tables: Tables) -> Section:
    stimuli, feature = tables.stimuli, tables.stimuli.contrast.name
    levels = list(map(stimuli.label, stimuli.contrast.levels))

    def spelled(table: pd.DataFrame) -> pd.DataFrame:
        return in_words(table.rename(columns={feature: "level"}), level=stimuli.labels)

    arrows = in_order(spelled(trained(tables)), "condition", "level")
    real = in_order(spelled(tables["reference"]), "level")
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
    summary = spelled(tables["movement_summary"]).assign(movement=lambda rows: interval_texts(rows, 3))
    table = Table(
        summary[["model", "measure", "condition", "level", "movement", "t", "p"]],
        f"Each word's movement along {axis}, with its 95% interval and t test over seeds. Any training moves "
        "both words somewhere, as the shuffled control shows, so no answer rests on these tests.",
    )
    blocks: list[Block] = [Figure("movement", plot, caption), table]
    if tables["separation"]["mean"].notna().any():
        parted = forest(in_words(tables["separation"]), "condition", 0)
        caption = (
            f"How far the new words moved apart along the axis between real {listed(levels)} words, where 1 "
            "is as far apart as those are. Bars are 95% intervals over seeds."
        )
        blocks.insert(0, Figure("separation", parted + p9.labs(y="Separation"), caption))
    return Section("Movement", blocks)
