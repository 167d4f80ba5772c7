"""The figure and table of accuracy."""

import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.inference import CHANCE, MEASURES
from wuglab.report.page import Figure, Section, Table, axis_name, spread, with_cells
from wuglab.report.style import in_order, means_with_intervals, panels
from wuglab.sources.contrast import CUES
from wuglab.wording import listed

_AXIS_CHARACTERS = 40
_BASELINES = {
    "context": " The baseline 'context' has untrained words, with a seed's sentences put before each item.",
    "readout": " The baseline 'readout' has words made with no training, from the mean state at each word's "
    "place in its {cue}.",
}


def section(tables: Tables) -> Section:
    summary, factors, feature = (
        tables["accuracy_summary"],
        tables.stimuli.cell_factors,
        tables.stimuli.contrast,
    )
    factors = [name for name in factors if summary[name].nunique() > 1] or factors
    shown = with_cells(summary, factors).assign(measure=summary["measure"].map(MEASURES))
    plot = means_with_intervals(
        in_order(shown, "cell", "condition", "measure"), "cell", "condition", CHANCE, 0.45
    )
    plot += [
        p9.labs(x=axis_name(factors), y="Share of items"),
        p9.coord_cartesian(ylim=(0, 1)),
        *panels(shown, "measure"),
    ]
    if sum(map(len, shown["cell"].astype(str).unique())) > _AXIS_CHARACTERS:
        plot += p9.theme(axis_text_x=p9.element_text(rotation=30, ha="right"))
    explanation = (
        "Accuracy is the share of comparisons in which the agreeing sentence is the likelier. Swap "
        "accuracy counts an item when its margins in two levels sum to more than 0, which cancels a liking "
        "for one form of the target. The intervals cover seeds, items and each list of words."
    )
    if feature.opposite:
        explanation += (
            f" With any {listed(feature.opposite)}, a word that has no {feature.name} of its own is "
            f"expected below 0.50, since the {feature.target} then follows the {listed(feature.opposite)}."
        )
    for condition in (name for name in _BASELINES if name in set(summary["condition"])):
        explanation += _BASELINES[condition].format(cue=CUES[tables.stimuli.control_cue])
    caption = "Accuracy by condition, with 95% intervals. The dashed line is at one half."
    table = Table(
        spread(shown, ["model", "measure", "condition"], "cell"),
        f"Accuracy, with a column for each value of {', '.join(factors)}.",
    )
    return Section("Behaviour", [explanation, Figure("accuracy", plot, caption), table])
