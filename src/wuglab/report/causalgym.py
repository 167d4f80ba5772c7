"""The report of a CausalGym run."""

from typing import Any

import pandas as pd
import plotnine as p9

from wuglab.report.page import Figure, Report, Section, Table, listed, number
from wuglab.report.style import in_order, look
from wuglab.store.runs import slug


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


def compose(manifest: dict[str, Any], tables: dict[str, pd.DataFrame], _: bytes | None) -> Report:
    cells, study, keys = tables["cells"], manifest["study"], ["model", "task", "method"]
    best = cells.groupby([*keys, "layer"], sort=False)[["odds", "selectivity", "accuracy"]].max()
    overall = best.groupby(keys, sort=False).mean().reset_index()
    report = Report(tables={"overall": overall})
    figures: list[Any] = []
    for index, ((model, task), part) in enumerate(cells.groupby(["model", "task"], sort=False), 1):
        mine = overall[(overall["model"] == model) & (overall["task"] == task)].set_index("method")
        ranked = [
            f"{method} {number(odds)}" for method, odds in mine["odds"].sort_values(ascending=False).items()
        ]
        peak = part.loc[part["odds"].idxmax()]
        report.findings.append(
            f"On {task}, {model} has overall odds of {listed(ranked)}. The largest effect is "
            f"{peak['method']} at layer {peak['layer']}, region '{peak['region']}'. The most selective "
            f"method is {mine['selectivity'].idxmax()}."
        )
        figures.append(
            Figure(
                f"{index}-{slug(task)}",
                _heat_map(part),
                f"{task} on {model}: the mean log odds-ratio at each layer and region.",
            )
        )
    method = (
        f"Each direction is fitted on {study['train']} examples and applied by interchange to "
        f"{study['test']} held-out ones, at a block's output at a region's last token. Overall odds are the "
        "mean over examples, the maximum over regions and the mean over layers. Selectivity first "
        "subtracts, in each cell, the odds of a control task with arbitrary labels. Accuracy is the share "
        f"of edited bases that prefer the source's label. {study['provenance']}"
    )
    report.sections = [
        Section("Overall", [Table(overall, "Overall odds, selectivity and interchange accuracy.")]),
        Section("By layer and region", figures),
        Section("Method", [method]),
    ]
    return report
