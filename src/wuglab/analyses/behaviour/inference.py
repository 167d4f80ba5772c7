"""Accuracy on minimal pairs, and whether it shows that the new words learned anything."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import above, difference, enough_clusters, estimate, estimates, words_known
from wuglab.analyses.learning import CONDITIONS
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.sources.contrast import CUES
from wuglab.stats.intervals import Interval
from wuglab.stimuli.cues import has_fixed_cue, taught_neighbours
from wuglab.wording import bounded, listed

MEASURES = {"accuracy": "Accuracy", "swap_accuracy": "Swap accuracy"}
CHANCE = 0.5
_OF_REAL, _OF_REAL_IF_FIXED = 0.2, 0.5
_FEWEST_SEEDS = 5  # with fewer, no accuracy is reliably above chance, since a seed may be right as a whole


def by_condition(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in the usual order of conditions."""
    order = table["condition"].map(CONDITIONS.index)
    return table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def _won(margins: pd.Series) -> pd.Series:
    """A tie is neither right nor wrong, so it counts a half."""
    return (np.sign(margins) + 1) / 2


def scored(tables: Tables, name: str = "margins_by_item") -> pd.DataFrame:
    """A table of margins, with each item's two accuracies."""
    items = by_condition(tables[name])
    first, second = items["margin_first"], items["margin_second"]
    return items.assign(accuracy=(_won(first) + _won(second)) / 2, swap_accuracy=_won(first + second))


def swap_accuracy(tables: Tables, model: str, condition: str) -> Interval:
    """Missing if the run did not test it."""
    items = scored(tables) if "margins_by_item" in tables else pd.DataFrame(columns=["model", "condition"])
    rows = items[(items["model"] == model) & (items["condition"] == condition)]
    return estimate(rows, "swap_accuracy", shares=True) if len(rows) else NO_ESTIMATE


def accuracies(items: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each `measure` of `scored` items in each group, with its interval."""
    parts = [estimates(items, measure, by, shares=True).assign(measure=measure) for measure in MEASURES]
    return pd.concat(parts, ignore_index=True)


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    items, factors = scored(tables), tables.stimuli.cell_factors
    by_seed = items.groupby(["model", "condition", "seed", *factors], sort=False, as_index=False)
    return {
        "accuracy": by_seed.agg(
            accuracy=("accuracy", "mean"), swap_accuracy=("swap_accuracy", "mean"), n_items=("item", "size")
        ),
        "accuracy_summary": accuracies(items, ["model", "condition", *factors]),
    }


def _unfamiliar_check(tables: Tables, rows: pd.DataFrame) -> Check:
    """A test table's sentences differ in many words, and a new word may only recall those that it was taught
    beside."""
    stimuli = tables.stimuli
    taught = taught_neighbours(stimuli.sentences(False), stimuli.words.names)
    rows = rows.merge(stimuli.test.unfamiliar(stimuli.contrast.levels, taught))
    found = estimate(rows, "swap_accuracy", shares=True) if len(rows) else NO_ESTIMATE
    return Check(
        "new_neighbours",
        bool(found.low > CHANCE),
        "it is not shown to hold away from the very words that each new word was taught beside",
        f"Beside other words, swap accuracy is {bounded(found)}"
        if len(rows)
        else "Every item has such a word",
        "yes",
    )


def _no_flags(rows: pd.DataFrame) -> Check:
    flags = rows["flag"][rows["flag"].fillna("") != ""] if "flag" in rows else []
    return Check("no_flags", not len(flags), "some stimuli are flagged", next(iter(flags), ""))


def learning_checks(tables: Tables, model: str, cue: str) -> list[Check]:
    """What any claim that a cue taught the feature rests on, if the run tested behaviour.

    An accuracy counts the least margin as a win, and any difference between exposures leaves some. If it is
    the same difference in every exposure, drawing other exposures does not average it out. Hence `size`.
    """
    if "margins_by_item" not in tables:
        return []
    items = scored(tables).loc[lambda all_items: all_items["model"] == model]
    real, own = (items[items["condition"] == name] for name in ("real", cue))
    margins = (items["margin_first"] + items["margin_second"]).groupby(items["condition"]).mean() / 2
    stimuli = tables.stimuli
    fixed = cue == "vision" or has_fixed_cue(stimuli.sentences(False), stimuli.words.names)
    least = _OF_REAL_IF_FIXED if fixed else _OF_REAL
    return [
        above(
            "positive_control",
            estimate(real, "swap_accuracy", shares=True),
            CHANCE,
            "the model is not reliably above chance with real words",
            "Swap accuracy with real words is",
        ),
        *([_unfamiliar_check(tables, own)] if stimuli.test and cue == "language" else []),
        _no_flags(pd.concat([real, own])),
        Check(
            "size",
            bool(margins[cue] >= least * margins["real"]),
            "the preference is so small, beside that of real words, that an arbitrary cue might give it",
            f"The mean margin is {margins[cue]:.2f} nats, and {margins['real']:.2f} with real words. "
            f"It needs {least:.0%} of theirs" + ", since the cue is the same in every exposure" * fixed,
            "yes",
        ),
    ]


def findings(tables: Tables, smallest: float) -> Iterator[Finding]:
    feature = tables.stimuli.contrast
    target = feature.target or "sentence"
    for model, items in scored(tables).groupby("model", sort=False):
        rows = dict(list(items.groupby("condition", sort=False)))
        swap = {name: estimate(part, "swap_accuracy", shares=True) for name, part in rows.items()}
        common = {
            "model": model,
            "measure": "swap accuracy is",
            "null": CHANCE,
            "smallest": smallest,
            "figure": "accuracy",
        }
        controls = [name for name in ("shuffled", "untrained") if name in rows]
        levels = "Swap accuracy is " + listed(f"{bounded(swap[name])} for {name} words" for name in controls)
        cues = [cue for cue in CUES if cue in rows]
        for cue in cues:
            control = "shuffled" if cue == tables.stimuli.control_cue else "untrained"
            gain = difference(rows[cue], rows[control], "swap_accuracy")
            always = rows[cue]["swap_accuracy"].min() > rows[control]["swap_accuracy"].max()
            checks = [
                *learning_checks(tables, str(model), cue),
                Check(
                    "placebo",
                    not any(swap[name].low > CHANCE for name in controls),
                    "words that were taught nothing are above chance too",
                    levels,
                ),
                Check(
                    "beats_control",
                    bool(gain.low > 0 or always),
                    f"the words do no better than {control} ones",
                    f"The gain over {control} words is {bounded(gain)}",
                    "yes",
                ),
                Check(
                    "no_gain",
                    bool(gain.high < 2 * smallest),
                    f"the words may yet do better than {control} ones",
                    f"The gain over {control} words is {bounded(gain)}",
                    "no",
                ),
                other_exposures(tables, cue, rows[cue].groupby("seed")["swap_accuracy"].mean(), CHANCE),
                *training_checks(tables, str(model), cue),
                enough_clusters(rows[cue], _FEWEST_SEEDS),
                *words_known(items),
            ]
            yield Finding(
                key=f"learned_{cue}",
                question=f"Do the new words learn their {feature.name} from {CUES[cue]}?",
                yes=f"The new words learned their {feature.name} from {CUES[cue]}",
                no=f"The new words did not learn their {feature.name} from {CUES[cue]}",
                estimate=swap[cue],
                checks=checks,
                **common,
            )
        yield Finding(
            key="real_words",
            question=f"Does the {target} follow the {feature.name} of a real {feature.slot}?",
            yes=f"The {target} follows the {feature.name} of real words",
            no=f"The {target} does not follow the {feature.name} of real words",
            estimate=swap["real"],
            checks=[
                enough_clusters(rows["real"]),
                _no_flags(rows["real"]),
                *words_known(rows["real"], feature.slot),
            ],
            **common,
        )
