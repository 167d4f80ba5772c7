"""Accuracy on minimal pairs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import plotnine as p9

from wuglab.report.contrast.run import CLUSTERS, CUES, SOURCES, Run, clusters
from wuglab.report.page import Figure, Report, Section, Table, bounded, listed, number, spread
from wuglab.report.style import in_order, means_with_intervals, panels
from wuglab.stats.intervals import clipped, clustered, interval
from wuglab.stimuli.templates import list_of, slots_of

_MEASURES = {"accuracy": "Accuracy", "swap_accuracy": "Swap accuracy"}


def _won(margins: pd.Series) -> pd.Series:
    """A tie is neither right nor wrong, so it counts a half."""
    return (np.sign(margins) + 1) / 2


def _shares(items: pd.DataFrame, measure: str, by: list[str]) -> pd.DataFrame:
    return clipped(interval(items, measure, by, CLUSTERS), 0, 1)


def _controls(run: Run, items: pd.DataFrame) -> str:
    """Where words of the opposite level stand in the way, a word with no level of its own loses to them."""
    opposite = run.study["contrast"]["opposite"]
    contested = [
        any(list_of(slot) in opposite for slot in slots_of(t["text"])) for t in run.study["templates"]
    ]
    sentences = []
    for pulled, part in items.groupby(np.array(contested)[items["template"]]):
        swap = _shares(part, "swap_accuracy", ["condition"])
        values = listed([f"{bounded(row)} for {row['condition']}" for _, row in swap.iterrows()])
        off = swap["condition"][(swap["low"] > 0.5) | (swap["high"] < 0.5)]
        if pulled:
            sentences.append(
                f"With any {listed(opposite)}, the controls' swap accuracy is {values}: there a word that "
                f"has no {run.feature} of its own is expected below 0.50, since the "
                f"{run.study['contrast']['target']} follows the {listed(opposite)}."
            )
        else:
            where = f"With no {listed(opposite)}, " if any(contested) else "On all items, "
            verdict = (
                f"{listed(list(off))} {'is' if len(off) == 1 else 'are'} off chance, so judge each cue "
                "against its control"
                if len(off)
                else "neither control differs reliably from chance"
            )
            sentences.append(f"{where}{verdict}: swap accuracy is {values}.")
    return " ".join(sentences)


def _findings(run: Run, model: str, items: pd.DataFrame) -> Iterator[str]:
    swap, plain = (
        _shares(items, measure, ["condition"]).set_index("condition")
        for measure in ("swap_accuracy", "accuracy")
    )
    paired = items.pivot(index=CLUSTERS, columns="condition", values="swap_accuracy").reset_index()
    controls = [name for name in ("shuffled", "untrained") if name in swap.index]
    cues = [cue for cue in CUES if cue in swap.index]
    for cue in cues:
        control = "shuffled" if cue == cues[-1] else "untrained"
        gain = clustered(paired[cue] - paired[control], [paired[name] for name in CLUSTERS]).row()
        if paired["seed"].nunique() < 2:
            verdict = (
                f"One seed cannot show whether the new words learn their {run.feature} from {SOURCES[cue]}"
            )
        elif gain["low"] > 0 and swap.loc[cue, "low"] > 0.5:
            verdict = f"The new words learned their {run.feature} from {SOURCES[cue]}"
        else:
            verdict = (
                f"There is no reliable evidence that the new words learned their {run.feature} from "
                f"{SOURCES[cue]}"
            )
        yield (
            f"{run.about(model)}{verdict}. Swap accuracy is {bounded(swap.loc[cue])}, where chance is 0.50, "
            f"and it differs from the {control} control by {bounded(gain)}. Plain accuracy is "
            f"{bounded(plain.loc[cue])}."
        )
    if controls:
        yield run.about(model) + _controls(run, items[items["condition"].isin(controls)])
    real = swap.loc["real"]
    caveat = (
        ""
        if real["low"] > 0.5
        else " That is not reliably above chance, so this test says little about this model."
    )
    yield (
        f"{run.about(model)}With real words, accuracy is {bounded(plain.loc['real'])} and swap accuracy is "
        f"{bounded(real)}.{caveat}"
    )
    cells = run.labelled(
        items.groupby(["condition", *run.factors], sort=False, as_index=False)["accuracy"].mean()
    )
    if cells["cell"].nunique() > 1:
        series = [
            f"{' / '.join(map(number, part['accuracy']))} ({name})"
            for name, part in cells.groupby("condition", sort=False)
            if name not in controls
        ]
        yield (
            f"{run.about(model)}By {run.axis.lower()} ({' / '.join(cells['cell'].unique())}), accuracy is "
            f"{listed(series)}."
        )


def add_behaviour(run: Run, report: Report) -> None:
    items = clusters(run.table("margins_by_item"))
    first, second = items["margin_first"], items["margin_second"]
    items = items.assign(accuracy=(_won(first) + _won(second)) / 2, swap_accuracy=_won(first + second))
    by_seed = items.groupby(["model", "condition", "seed", *run.factors], sort=False, as_index=False)
    keys = ["model", "condition", *run.factors]
    summary = pd.concat(
        [_shares(items, measure, keys).assign(measure=measure) for measure in _MEASURES], ignore_index=True
    )
    report.tables |= {
        "accuracy": by_seed.agg(
            accuracy=("accuracy", "mean"), swap_accuracy=("swap_accuracy", "mean"), n_items=("item", "size")
        ),
        "accuracy_summary": summary,
    }
    for model, part in items.groupby("model", sort=False):
        report.findings += _findings(run, str(model), part)
    shown = run.labelled(summary).assign(measure=summary["measure"].map(_MEASURES))
    plot = means_with_intervals(
        in_order(shown, "cell", "condition", "measure"), "cell", "condition", 0.5, 0.35
    )
    plot += [
        p9.labs(x=run.axis, y="Share of items"),
        p9.coord_cartesian(ylim=(0, 1)),
        *panels(shown, "measure"),
    ]
    explanation = (
        "Accuracy is the share of comparisons in which the agreeing sentence is the likelier. Swap accuracy "
        "counts an item when its margins in the two levels sum to more than 0, which cancels a liking for "
        "one form of the target."
    )
    caption = "Accuracy by condition, with 95% intervals over seeds and items. The dashed line is chance."
    table = Table(
        spread(shown, ["model", "measure", "condition"], "cell"),
        f"The same numbers, with a column for each value of {run.axis.lower()}.",
    )
    report.sections.append(Section("Behaviour", [explanation, Figure("accuracy", plot, caption), table]))
