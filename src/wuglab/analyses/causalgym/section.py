"""The heat maps and table of a CausalGym run."""

from typing import Any

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.causalgym.inference import heat_maps
from wuglab.report.page import Figure, Section, Table
from wuglab.report.style import in_order, look


def _heat_map(cells: pd.DataFrame) -> Any:
    reach = cells["odds"].abs().max() or 1
    return (
        p9.ggplot(in_order(cells, "method", "region"), p9.aes("region", "layer", fill="odds"))
        + p9.geom_tile()
        + p9.facet_wrap("method", ncol=4)
        + p9.scale_fill_gradient2(low="#d55e00", mid="white", high="#004c78", limits=(-reach, reach))
        + p9.scale_y_continuous(
            breaks=range(0, cells["layer"].max() + 1, 1 + cells["layer"].max() // 8), expand=(0, 0)
        )
        + p9.scale_x_discrete(expand=(0, 0))
        + p9.labs(x="Region", y="Layer", fill="Log odds")
        + look(1 + 1.7 * -(-cells["method"].nunique() // 4))
        + p9.theme(
            axis_text_x=p9.element_text(rotation=60, ha="right"),
            legend_position="right",
            legend_title=p9.element_text(),
        )
    )


def section(tables: Tables) -> Section:
    cells, stimuli = tables["cells"], tables.stimuli
    figures = [
        Figure(
            name,
            _heat_map(cells[(cells["model"] == model) & (cells["task"] == task)]),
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
    table = Table(tables["overall"], "Overall odds, selectivity and interchange accuracy.")
    return Section("CausalGym", [method, table, *figures])
