"""Where the new words moved, relative to real ones."""

import pandas as pd
import plotnine as p9

from wuglab.report.contrast.run import CUES, SOURCES, Run
from wuglab.report.page import Figure, Report, Section, Table, bounded, listed, spread
from wuglab.report.style import colours, in_order, look, panels
from wuglab.stats.intervals import interval

_MEASURES = {"movement": "full space", "movement_pca": "PCA plane"}


def add_movement(run: Run, report: Report) -> None:
    moved, feature = run.table("movement").query("condition != 'untrained'"), run.feature
    keys = ["model", "condition", feature]
    summary = pd.concat(
        [interval(moved, name, keys, "seed").assign(measure=label) for name, label in _MEASURES.items()]
    )
    report.tables["movement_summary"] = summary
    for (model, cue), part in summary[summary["measure"] == "full space"].groupby(
        ["model", "condition"], sort=False
    ):
        if cue in CUES:
            first, second = (part[part[feature] == level].iloc[0] for level in run.levels)
            homed = [level for level, ok in zip(run.levels, (first["low"] > 0, second["high"] < 0)) if ok]
            who = {
                0: "neither word moved reliably",
                1: f"only the {listed(homed)} word moved reliably",
                2: "both words moved",
            }[len(homed)]
            mine = moved[(moved["model"] == model) & (moved["condition"] == cue)].pivot(
                index="seed", columns=feature, values="movement"
            )
            apart = interval(mine.assign(apart=mine[run.levels[0]] - mine[run.levels[1]]), "apart").iloc[0]
            parted = (
                "moved apart in the expected direction"
                if apart["low"] > 0
                else "did not reliably move apart in the expected direction"
            )
            report.findings.append(
                f"{run.about(model)}Taught from {SOURCES[cue]}, {who} towards real words of the same "
                f"{feature}: {run.levels[0]} {bounded(first, 3)} and {run.levels[1]} {bounded(second, 3)}, "
                f"where positive is towards {run.levels[0]}. Along that axis the two {parted} (by "
                f"{bounded(apart, 3)})."
            )
    arrows = in_order(moved.rename(columns={feature: "level"}), "condition", "level")
    real = in_order(run.table("reference").rename(columns={feature: "level"}), "level")
    head = p9.arrow(length=0.05, type="closed")
    plot = (
        p9.ggplot(arrows, p9.aes("x", "y", colour="level"))
        + p9.geom_point(data=real, size=1 if len(real) > 200 else 2, alpha=0.4, stroke=0, show_legend=False)
        + p9.geom_segment(p9.aes("x_start", "y_start", xend="x", yend="y"), arrow=head, size=0.35, alpha=0.8)
        + colours(run.levels)
        + p9.labs(x="First principal component", y="Second principal component")
    )
    several = arrows["model"].nunique()
    plot += (
        [p9.facet_wrap(["model", "condition"], scales="free", nrow=several), look(0.9 + 2.4 * several)]
        if several > 1
        else panels(arrows, "condition")
    )
    count = listed([str(n // 2) for n in real.groupby("model", sort=False).size()])
    caption = (
        f"Each arrow is one seed's word, from its start to where it was kept. The dots are {count} pairs of "
        "real words, on which the plane is fitted."
    )
    table = spread(summary, ["model", "measure", "condition"], feature, 3)
    about = (
        f"Movement along the axis from the mean real {run.levels[1]} word to the mean real {run.levels[0]} "
        "word, with 95% intervals over seeds. Untrained words do not move."
    )
    report.sections.append(Section("Movement", [Figure("movement", plot, caption), Table(table, about)]))
