"""The figure of a map: an edit's effect at each layer and region."""

from typing import Any

import pandas as pd
import plotnine as p9

from wuglab.report.style import NARROW, WIDTH, in_order, look

_MOST_LAYER_MARKS = 12


def heat_map(cells: pd.DataFrame, panel: str, rows: str | None = None) -> Any:
    """A panel for each value of `panel`, and a row of them for each of `rows`. All share one scale."""
    shown = in_order(cells, "region", panel, *filter(None, [rows]))
    layers = [str(layer) for layer in sorted(cells["layer"].unique())]
    shown["layer"] = pd.Categorical(shown["layer"].astype(str), layers)
    count, reach = cells[panel].nunique(), cells["odds"].abs().max() or 1
    across = count if rows else min(count, 4 if count > 6 else 2 if count == 4 else 3)
    down = cells[rows].nunique() if rows else -(-count // across)
    return (
        p9.ggplot(shown, p9.aes("region", "layer", fill="odds"))
        + p9.geom_tile()
        + (p9.facet_grid(rows, panel) if rows else p9.facet_wrap(panel, ncol=across))
        + p9.scale_fill_gradient2(low="#d55e00", mid="white", high="#004c78", limits=(-reach, reach))
        + p9.scale_y_discrete(breaks=layers[:: -(-len(layers) // _MOST_LAYER_MARKS)], expand=(0, 0))
        + p9.scale_x_discrete(expand=(0, 0))
        + p9.labs(x="Where the edit is made", y="Layer", fill="Effect (log odds)")
        + look(1.6 + 1.5 * down, WIDTH if across > 3 else NARROW)
        + p9.theme(
            axis_text_x=p9.element_text(rotation=70, ha="right"),
            legend_title=p9.element_text(margin={"r": 8}),
            legend_key_height=8,
            strip_text=p9.element_text(size=8),
        )
    )
