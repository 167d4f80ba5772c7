"""The heat maps and table of a CausalGym run."""

from wuglab.analyses.base import Tables
from wuglab.analyses.causalgym.inference import heat_maps
from wuglab.report.labels import in_words
from wuglab.report.maps import heat_map
from wuglab.report.page import Figure, Section, Table


def section(tables: Tables) -> Section:
    cells, stimuli = tables["cells"], tables.stimuli
    figures = [
        Figure(
            name,
            heat_map(in_words(cells[(cells["model"] == model) & (cells["task"] == task)]), "method"),
            f"{task} on {model}: the mean log odds-ratio at each layer and region.",
        )
        for (model, task), name in heat_maps(tables).items()
    ]
    method = (
        f"Each direction is fitted on {stimuli.train} examples and applied by interchange to {stimuli.test} "
        "held-out ones, at a block's output at a region's last token. Overall odds are the mean over "
        "examples, the maximum over regions and the mean over layers. Selectivity first subtracts, in each "
        "cell, the odds of a control task with arbitrary labels. Accuracy is the share of edited bases "
        "that prefer the source's label. A finding's method and site are chosen on half of the held-out "
        "pairs, and judged on the rest."
    )
    table = Table(in_words(tables["overall"]), "Overall odds, selectivity and interchange accuracy.")
    return Section("CausalGym", [method, table, *figures])
