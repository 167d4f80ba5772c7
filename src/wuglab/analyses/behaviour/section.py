"""The figures and table of accuracy."""

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.summaries import CHANCE, MEASURES
from wuglab.report.labels import in_words, label
from wuglab.report.page import Block, Figure, Section, Table, spread
from wuglab.report.style import forest, share_axis
from wuglab.sources.contrast import CUES
from wuglab.wording import listed

_CONDITIONS = {
    "placebo": "real words that differ in something else",
    "context": "untrained words, with a seed's sentences put before each item",
    "readout": "words made from the mean state at each word's place in its {cue}",
}


def _figure(name: str, shown: pd.DataFrame, axis: str, caption: str, panel: str | None = None) -> Figure:
    plot = forest(shown, "condition", None if panel else CHANCE, "cell", panel)
    return Figure(name, plot + share_axis() + p9.labs(y=axis), caption)


def section(tables: Tables) -> Section:
    stimuli, summary = tables.stimuli, tables["accuracy_summary"]
    feature, shown = stimuli.contrast, in_words(stimuli.with_cells(summary))
    target, opposite = feature.target or "sentence", listed(feature.opposite)
    crossed = "matching_accuracy" in set(summary["measure"])
    plain = {"accuracy": f"Mismatching {opposite}", "matching_accuracy": f"Matching {opposite}"}
    blocks: list[Block] = [
        "Accuracy is the share of comparisons in which the agreeing sentence is the likelier. Swap accuracy "
        f"counts an item when its margins in two levels sum to more than 0, which cancels a liking for one "
        f"form of the {target}. The intervals cover seeds, items and each list of words."
    ]
    caption = (
        f"Swap accuracy is how often a change of {feature.slot} moves the preference towards the {target} "
        "that agrees with it. Bars are 95% intervals."
    )
    if crossed:
        blocks.append(
            f"Each item is tested with its {opposite} in both levels, and a swap changes the {feature.slot} "
            f"alone. Plain accuracy is below 0.5 for a word with no {feature.name} of its own if the "
            f"{target} then follows a mismatching {opposite}."
        )
    if crossed or not feature.opposite:
        caption += " The dashed line is chance."
    else:
        caption += f" In this run the {opposite} changed too, so chance is below the dashed line."
    for condition in (name for name in _CONDITIONS if name in set(summary["condition"])):
        meaning = _CONDITIONS[condition].format(cue=CUES.get(max(stimuli.cues, default="")))
        caption += f" ‘{label('condition', condition)}’ means {meaning}."
    swap, rest = (shown[(shown["measure"] == "swap_accuracy") == wanted] for wanted in (True, False))
    names = MEASURES | ({key: f"Accuracy, {name.lower()}" for key, name in plain.items()} if crossed else {})
    blocks += [
        _figure("accuracy", swap, "Swap accuracy", caption),
        _figure(
            "plain-accuracy",
            in_words(rest, measure=plain if crossed else MEASURES),
            "Share of pairs in which the agreeing sentence wins",
            "Plain accuracy, with 95% intervals.",
            "measure",
        ),
        Table(
            spread(in_words(shown, measure=names), ["model", "measure", "condition"], "cell"),
            "The same in numbers.",
        ),
    ]
    return Section("Behaviour", blocks)
