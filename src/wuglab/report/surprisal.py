"""Looking at surprisals: coloured words, and regions by condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.page import render
from wuglab.stats.accuracy import is_suite, models_in, stimulus_codes
from wuglab.stats.intervals import groups_of
from wuglab.stats.numbers import as_numbers, cell_texts
from wuglab.stats.within import within_item_means
from wuglab.stimuli.added import given_columns, ours, ours_after, place_of
from wuglab.stimuli.columns import Columns, names_of
from wuglab.store.atomic import save_bytes
from wuglab.wording import number

if TYPE_CHECKING:
    from plotnine import ggplot

_MOST_BITS = 20
_TALLEST = 250  # inches; matplotlib draws no more than 65,535 pixels


@dataclass(frozen=True)
class View:
    """Shows itself in a notebook. Each part has a heading, and lines of units, surprisals and shades."""

    parts: dict[str, list[list[tuple[str, str, float]]]]

    def _repr_html_(self) -> str:
        return render("surprisal.html", parts=self.parts, most=_MOST_BITS)

    def save(self, path: str | Path) -> None:
        """Write the view as a web page of one file."""
        save_bytes(path, render("surprisal.html", parts=self.parts, most=_MOST_BITS, page=True).encode())


def view(scores: pd.DataFrame) -> View:
    """Show each word or token, coloured by its surprisal.

    Args:
        scores: A result of `score`, by word or by token.

    Returns:
        A view that shows itself in a notebook, and whose `save(path)` writes a web page. It has a line for
        each text, under a heading for each model and seed.
    """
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


def _items(scores: pd.DataFrame, item: str | None, table: pd.DataFrame) -> Sequence[object] | np.ndarray:
    """Each row's item. If no column says, no two conditions share one, since order may not pair them."""
    columns = Columns(scores)
    if item is not None or is_suite(scores):
        return columns.labels(item or "item_number")
    if columns.has("item") and (labels := cell_texts(scores[columns.find("item")])).ne("").all():
        return labels.to_numpy()
    given = given_columns(scores, place_of(scores, "region")).reset_index(drop=True)
    seeds = [scores[name].to_numpy() for name in ours_after(scores, "seed", "surprisal_raw")]
    return stimulus_codes(pd.concat([given, table], axis=1, ignore_index=True), seeds)


def _filled(scores: pd.DataFrame) -> np.ndarray:
    """The surprisals, missing where a region is empty. It scores 0 there, which is no observation."""
    bits, content = (
        as_numbers(scores[ours(scores, "surprisal_raw")], "The surprisal"),
        ours(scores, "content"),
    )
    blank = (cell_texts(scores[content]) == "").to_numpy() if content in scores else True
    return np.where(blank & (bits == 0), np.nan, bits)


def plot_regions(
    scores: pd.DataFrame, condition: str | Sequence[str] = "condition", *, item: str | None = None
) -> "ggplot":
    """Plot the mean surprisal of each region in each condition, with a panel for each suite and model.

    Bars are 95% within-item intervals (Cousineau and Morey's), for comparing conditions in one region. Where
    items are not known, or one has a single condition, they are ordinary t intervals. Seeds of learned words
    are averaged first. An empty region is left out.

    Args:
        scores: A result of `suite`, or of `score` by region.
        condition: The column of conditions, or several columns whose levels are crossed.
        item: The column that says which rows are versions of one item. By default it is `item` if there is
            one, or a suite's `item_number`.

    Returns:
        A plotnine plot, whose `save(path)` writes it. Its `data` has a row for each point: `suite`, `model`,
        `region`, `condition`, the `mean` in bits, `low`, `high`, and `n`, the number of items.
    """
    import plotnine as p9

    from wuglab.report.style import in_order, look, means_with_intervals

    region = ours(scores, "region")
    if region not in scores or ours(scores, "surprisal_raw") not in scores:
        raise WuglabError("A plot of regions needs scores by region. Score with by='region'.")
    labels, factors = scores[region].astype(str), names_of(condition) or ["condition"]
    keys = {
        "suite": scores["suite"].to_numpy() if is_suite(scores) else "",
        "model": next((scores[name].astype(str).to_numpy() for name in models_in(scores)), ""),
        "region": (
            scores["region_number"].astype(str) + ". " + labels if is_suite(scores) else labels
        ).to_numpy(),
        "condition": [", ".join(levels) for levels in zip(*map(Columns(scores).labels, factors))],
    }
    table = pd.DataFrame(keys)
    table = table.assign(item=_items(scores, item, table), bits=_filled(scores))
    means = within_item_means(table, "bits", ["suite", "model", "region"], ["condition"], "item")
    if means.empty:
        raise WuglabError("No region has a score, so there is nothing to plot. Check the regions' columns.")
    summary = in_order(table[list(keys)].drop_duplicates().merge(means), "suite", "condition")
    # Ordered as they were before empty ones were left out.
    regions = pd.Categorical(summary["region"], table["region"].unique()).remove_unused_categories()
    summary = summary.assign(region=regions)
    plot = means_with_intervals(summary, "region", "condition") + p9.labs(x="Region", y="Surprisal (bits)")
    for layer in plot.layers:  # a region that is the same in every item has no bar, which needs no warning
        layer.geom.params["na_rm"] = layer.stat.params["na_rm"] = True
    facets = [name for name in ("suite", "model") if summary[name].nunique() > 1]
    count = len(summary[["suite", "model"]].drop_duplicates())
    across = 2 if "model" in facets and summary["model"].nunique() % 2 == 0 else 1
    scales = "free" if "suite" in facets else "fixed"
    plot += [p9.facet_wrap(facets, ncol=across, scales=scales)] if facets else []
    height = min(1 + 2.6 * count / across, _TALLEST)
    return plot + look(height) + p9.theme(axis_text_x=p9.element_text(rotation=25, ha="right"))
