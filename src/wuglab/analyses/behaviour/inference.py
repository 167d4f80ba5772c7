"""Whether accuracy on minimal pairs shows that real words agree, and that the new words learned anything."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour import Behaviour
from wuglab.analyses.behaviour.summaries import CHANCE, FEWEST_SEEDS_FOR_ACCURACY, scored
from wuglab.analyses.estimates import above, difference, enough_clusters, estimate, words_known
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.sources.contrast import CUES
from wuglab.sources.templates import Template
from wuglab.stats.intervals import Interval, groups_of
from wuglab.stimuli.cues import has_fixed_cue, taught_neighbours
from wuglab.wording import bounded, listed, number

_OF_REAL, _OF_REAL_IF_FIXED, _OF_REAL_IF_PICTURED = 0.2, 0.5, 0.75
"""Each is about twice the root mean square of the margins that arbitrary cues of its kind give."""
ByCondition = Mapping[Any, pd.DataFrame]


def _swap(rows: pd.DataFrame) -> Interval:
    return estimate(rows, "swap_accuracy", shares=True) if len(rows) else NO_ESTIMATE


def _parts(tables: Tables, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """The items among which a `yes` must hold, in each part alone."""
    keys = ["template"] * Behaviour.of(tables).every_template + ["levels"] * ("levels" in rows)
    return [part for _, part in groups_of(rows, keys)]


def slot_alone(tables: Tables, templates: Iterable[Template]) -> list[Check]:
    others = listed(f"{{{slot}}}" for slot in tables.stimuli.also_agreeing(templates))
    failure = f"{others} changes with the {tables.stimuli.contrast.slot}, and may be what counts"
    return (
        [Check("slot_alone", False, failure, "Give it one form, or list it as opposite.")] if others else []
    )


def _outweighs(tables: Tables, rows: pd.DataFrame) -> list[Check]:
    """A word that only nudges the target has a high swap accuracy too. With two levels' margins under
    mismatching opposite words, what is left is the slot's pull less theirs."""
    crossed = rows[rows["matching_accuracy"].notna()]
    margin = (crossed["margin_first"] + crossed["margin_second"]).mean() / 2
    feature = tables.stimuli.contrast
    failure = f"the {listed(feature.opposite)} counts for more than the {feature.slot}"
    evidence = f"Where they mismatch, the mean margin is {number(margin)} nats"
    return [Check("beats_opposite", bool(margin > 0), failure, evidence, "yes")] if len(crossed) else []


def _design_checks(tables: Tables, rows: ByCondition, condition: str) -> Iterator[Check]:
    """That the feature is told from another that goes with it, and each level from each other."""
    if len(parts := list(map(_swap, _parts(tables, rows[condition])))) > 1:
        by_template = Behaviour.of(tables).every_template
        yield Check(
            "every_template" if by_template else "every_pair",
            all(part.low > CHANCE for part in parts),
            "it is not shown to hold " + ("in every template" if by_template else "for every two levels"),
            f"Swap accuracy is {listed(map(bounded, parts))}",
            "yes",
        )
    if Behaviour.of(tables).every_template:
        plain = [estimate(part, "accuracy", shares=True) for part in _parts(tables, rows[condition])]
        failure = "in some template the words only lean towards their own targets, and do not choose them"
        yield above(
            "plain_accuracy", min(plain, key=lambda part: part.low), CHANCE, failure, "The lowest is", "yes"
        )
    if "placebo" in rows:
        parts = list(map(_swap, _parts(tables, rows["placebo"])))
        yield Check(
            "placebo_words",
            not (all(part.low > CHANCE for part in parts) or all(part.high < CHANCE for part in parts)),
            f"words that do not differ in {tables.stimuli.contrast.name} pass the test too, in some order",
            f"With the placebo words, swap accuracy is {listed(map(bounded, parts))}",
            "yes",
        )


def _unfamiliar_check(tables: Tables, rows: pd.DataFrame) -> Check:
    """A test table's sentences differ in many words, and a new word may only recall those that it was taught
    beside."""
    stimuli = tables.stimuli
    taught = taught_neighbours(stimuli.sentences(False), stimuli.words.names)
    rows = rows.merge(stimuli.test.unfamiliar(stimuli.contrast.levels, taught))
    found = _swap(rows)
    return Check(
        "new_neighbours",
        bool(found.low > CHANCE),
        "it is not shown to hold away from the very words that each new word was taught beside",
        f"Beside other words, swap accuracy is {bounded(found)}"
        if len(rows)
        else "Every item has such a word",
        "yes",
    )


def no_flags(rows: pd.DataFrame) -> Check:
    flags = rows["flag"][rows["flag"].fillna("") != ""] if "flag" in rows else []
    return Check("no_flags", not len(flags), "some stimuli are flagged", next(iter(flags), ""))


def _size_check(tables: Tables, rows: ByCondition, cue: str) -> Check:
    """An accuracy counts the least margin as a win, and any difference between exposures leaves some. If it
    is the same difference in every exposure, drawing other exposures does not average it out."""
    stimuli = tables.stimuli
    margins = zip(*([part["margin"].mean() for part in _parts(tables, rows[name])] for name in (cue, "real")))
    fixed = cue == "vision" or has_fixed_cue(stimuli.sentences(False), stimuli.words.names)
    least = _OF_REAL_IF_PICTURED if cue == "vision" else _OF_REAL_IF_FIXED if fixed else _OF_REAL
    own, real = min(margins, key=lambda both: both[0] - least * both[1])
    return Check(
        "size",
        bool(own >= least * real),
        "the preference is so small, beside that of real words, that an arbitrary cue might give it",
        f"The mean margin is {own:.2f} nats, and {real:.2f} with real words. It needs {least:.0%} of theirs"
        + ", since the cue is the same in every exposure" * fixed,
        "yes",
    )


def untaught_at_chance(rows: ByCondition, accuracy: Callable[[pd.DataFrame], Interval], name: str) -> Check:
    """The placebo check: neither control's `accuracy`, which is called `name`, may be above chance."""
    found = {control: accuracy(rows[control]) for control in ("shuffled", "untrained")}
    return Check(
        "placebo",
        not any(own.low > CHANCE for own in found.values()),
        "words that were taught nothing are above chance too",
        f"{name} is " + listed(f"{bounded(own)} for {control} words" for control, own in found.items()),
    )


def _control_checks(tables: Tables, rows: ByCondition, cue: str) -> list[Check]:
    control = "shuffled" if cue == tables.stimuli.control_cue else "untrained"
    gain = difference(rows[cue], rows[control], "swap_accuracy")
    always = rows[cue]["swap_accuracy"].min() > rows[control]["swap_accuracy"].max()
    evidence = f"The gain over {control} words is {bounded(gain)}"
    return [
        untaught_at_chance(rows, _swap, "Swap accuracy"),
        Check(
            "beats_control",
            bool(gain.low > 0 or always),
            f"the words do no better than {control} ones",
            evidence,
            "yes",
        ),
        Check(
            "no_gain",
            bool(gain.high < 2 * Behaviour.of(tables).smallest),
            f"the words may yet do better than {control} ones",
            evidence,
            "no",
        ),
    ]


def findings(tables: Tables) -> Iterator[Finding]:
    feature = tables.stimuli.contrast
    target = feature.target or "sentence"
    for model, items in scored(tables).groupby("model", sort=False):
        rows = dict(list(items.groupby("condition", sort=False)))
        real = Finding(
            model=str(model),
            key="real_words",
            question=f"Does the {target} follow the {feature.name} of a real {feature.slot}?",
            yes=f"The {target} follows the {feature.name} of real words",
            no=f"The {target} does not follow the {feature.name} of real words",
            measure="swap accuracy is",
            estimate=_swap(rows["real"]),
            null=CHANCE,
            smallest=Behaviour.of(tables).smallest,
            checks=[
                enough_clusters(rows["real"]),
                no_flags(rows["real"]),
                *words_known(rows["real"], feature.slot),
                *_design_checks(tables, rows, "real"),
                *slot_alone(tables, tables.stimuli.templates),
                *_outweighs(tables, rows["real"]),
            ],
            figure="accuracy",
        )
        yield real
        for cue in (cue for cue in CUES if cue in rows):
            own = rows[cue]
            yield replace(
                real,
                key=f"learned_{cue}",
                question=f"Do the new words learn their {feature.name}?",
                yes=f"The new words learned their {feature.name} from {CUES[cue]}",
                no=f"The new words did not learn their {feature.name} from {CUES[cue]}",
                about=f"from {CUES[cue]}",
                estimate=_swap(own),
                checks=[
                    above(
                        "positive_control",
                        min(map(_swap, _parts(tables, rows["real"])), key=lambda part: part.low),
                        CHANCE,
                        "the model is not reliably above chance with real words",
                        "Swap accuracy with real words is",
                    ),
                    *([_unfamiliar_check(tables, own)] if tables.stimuli.test and cue == "language" else []),
                    no_flags(pd.concat([rows["real"], own])),
                    _size_check(tables, rows, cue),
                    *_design_checks(tables, rows, cue),
                    *_control_checks(tables, rows, cue),
                    other_exposures(tables, cue, own.groupby("seed")["swap_accuracy"].mean(), CHANCE),
                    *training_checks(tables, str(model), cue),
                    enough_clusters(own, FEWEST_SEEDS_FOR_ACCURACY),
                    *words_known(items),
                ],
            )


def behaviour_agrees(tables: Tables, model: str, cue: str) -> Check:
    """Any exposures change a word somehow. So whatever else is said of what a cue taught, the study must
    have concluded that the words learned the feature."""
    found = next((f for f in tables.findings if (f.model, f.key) == (model, f"learned_{cue}")), None)
    return Check(
        "behaviour_agrees",
        found is not None and found.verdict == "yes",
        f"the words are not shown to have learned their {tables.stimuli.contrast.name} from {CUES[cue]}",
        found.sentence if found else "Add the analysis 'behaviour'.",
        "yes",
    )
