"""Looking at surprisals: coloured words, and regions by condition."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.page import number, render
from wuglab.stats.accuracy import is_suite, models_in
from wuglab.stats.intervals import groups_of, interval
from wuglab.stimuli.added import ours, ours_after, place_of
from wuglab.stimuli.columns import Columns
from wuglab.store.atomic import save_bytes

_MOST_BITS = 20
_TALLEST = 250  # inches; matplotlib draws no more than 65,535 pixels


@dataclass(frozen=True)
class View:
    """Shows itself in a notebook. Each part has a heading, and lines of units, surprisals and shades."""

    parts: dict[str, list[list[tuple[str, str, float]]]]

    def _repr_html_(self) -> str:
        return render("surprisal.html", parts=self.parts, most=_MOST_BITS)

    def save(self, path: str | Path) -> None:
        save_bytes(path, render("surprisal.html", parts=self.parts, most=_MOST_BITS, page=True).encode())


def view(scores: pd.DataFrame) -> View:
    """Each word or token of a result of `score`, coloured by its surprisal, under its model and seed."""
    unit = max(("word", "token"), key=lambda unit: place_of(scores, f"{unit}_index"))
    names = [
        ours(scores, n) for n in (unit, f"{unit}_index", "surprisal" if unit == "word" else "surprisal_raw")
    ]
    if not all(name in scores for name in names):
        raise WuglabError("A view needs scores by word or by token. Score with by='word'.")
    seeds, parts = ours_after(scores, "seed", "surprisal_raw"), {}
    for key, part in groups_of(scores, [*models_in(scores), *seeds]):
        lines: list[list[tuple[str, str, float]]] = []
        for text, index, bits in zip(*(part[name] for name in names)):
            if not index or not lines:
                lines.append([])
            shade = 0 if pd.isna(bits) else round(0.8 * min(max(bits, 0) / _MOST_BITS, 1), 2)
            lines[-1].append((text, number(bits, 1), shade))
        parts[", ".join(f"seed {value}" if name in seeds else str(value) for name, value in key.items())] = (
            lines
        )
    return View(parts)


def plot_regions(scores: pd.DataFrame, condition: str = "condition") -> Any:
    """A plotnine plot of mean surprisal by region and condition, with 95% intervals, from `suite` or scores
    by region. Each suite and each model has its own panel."""
    import plotnine as p9

    from wuglab.report.style import in_order, look, means_with_intervals

    region, surprisal = ours(scores, "region"), ours(scores, "surprisal_raw")
    if region not in scores or surprisal not in scores:
        raise WuglabError("A plot of regions needs scores by region. Score with by='region'.")
    labels = scores[region].astype(str)
    keys = {
        "suite": scores["suite"].to_numpy() if is_suite(scores) else "",
        "model": next((scores[name].astype(str).to_numpy() for name in models_in(scores)), ""),
        "region": (
            scores["region_number"].astype(str) + ". " + labels if is_suite(scores) else labels
        ).to_numpy(),
        "condition": Columns(scores).labels(condition),
    }
    table = pd.DataFrame(keys | {"bits": scores[surprisal].to_numpy()})
    seeds = [scores[name].to_numpy() for name in ours_after(scores, "seed", "surprisal_raw")]
    table["item"] = table.groupby([*keys, *seeds]).cumcount()
    summary = in_order(interval(table, "bits", list(keys), "item"), "suite", "region", "condition")
    plot = means_with_intervals(summary, "region", "condition") + p9.labs(x="Region", y="Surprisal (bits)")
    facets = [name for name in ("suite", "model") if summary[name].nunique() > 1]
    count = len(summary[["suite", "model"]].drop_duplicates())
    across = 2 if "model" in facets and summary["model"].nunique() % 2 == 0 else 1
    scales = "free" if "suite" in facets else "fixed"
    plot += [p9.facet_wrap(facets, ncol=across, scales=scales)] if facets else []
    height = min(1 + 2.6 * count / across, _TALLEST)
    return plot + look(height) + p9.theme(axis_text_x=p9.element_text(rotation=25, ha="right"))
