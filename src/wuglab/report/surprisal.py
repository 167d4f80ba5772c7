"""Looking at surprisals: coloured words, and regions by condition."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.page import number, render
from wuglab.stats.intervals import interval
from wuglab.stimuli.columns import Columns, ours
from wuglab.store.atomic import write_bytes

_MOST_BITS = 20


@dataclass(frozen=True)
class View:
    """Shows itself in a notebook."""

    lines: list[list[tuple[str, str, float]]]

    def _repr_html_(self) -> str:
        return render("surprisal.html", lines=self.lines, most=_MOST_BITS)

    def save(self, path: str | Path) -> None:
        write_bytes(
            Path(path), render("surprisal.html", lines=self.lines, most=_MOST_BITS, page=True).encode()
        )


def view(scores: pd.DataFrame) -> View:
    """Each word or token of a result of `score`, coloured by its surprisal."""
    unit = next((unit for unit in ("word", "token") if ours(scores, f"{unit}_index") in scores), None)
    if unit is None:
        raise WuglabError("A view needs scores by word or by token. Score with by='word'.")
    names = (unit, f"{unit}_index", "surprisal" if unit == "word" else "surprisal_raw")
    lines: list[list[tuple[str, str, float]]] = []
    for text, index, bits in zip(*(scores[ours(scores, name)] for name in names)):
        if not index or not lines:
            lines.append([])
        lines[-1].append(
            (text, number(bits, 1), 0 if pd.isna(bits) else round(0.8 * min(max(bits, 0) / _MOST_BITS, 1), 2))
        )
    return View(lines)


def plot_regions(scores: pd.DataFrame, condition: str = "condition") -> Any:
    """A plotnine plot of mean surprisal by region and condition, with 95% intervals, from `suite` or scores
    by region."""
    import plotnine as p9

    from wuglab.report.style import in_order, look, means_with_intervals

    region, surprisal = ours(scores, "region"), ours(scores, "surprisal_raw")
    if region not in scores:
        raise WuglabError("A plot of regions needs scores by region. Score with by='region'.")
    labels = (
        scores[region]
        if "region_number" not in scores
        else scores["region_number"].astype(str) + ". " + scores[region]
    )
    table = pd.DataFrame(
        {
            "region": labels,
            "condition": Columns(scores).texts(condition),
            "bits": scores[surprisal],
            "suite": scores.get("suite", ""),
        }
    )
    table["item"] = table.groupby(
        ["suite", "region", "condition", scores.get("seed", 0 * table["bits"].isna())]
    ).cumcount()
    summary = in_order(
        interval(table, "bits", ["suite", "region", "condition"], "item"), "region", "condition"
    )
    suites = summary["suite"].nunique()
    plot = means_with_intervals(summary, "region", "condition") + p9.labs(x="Region", y="Surprisal (bits)")
    plot += [p9.facet_wrap("suite", ncol=1, scales="free")] if suites > 1 else []
    return plot + look(1 + 2.6 * suites) + p9.theme(axis_text_x=p9.element_text(rotation=25, ha="right"))
