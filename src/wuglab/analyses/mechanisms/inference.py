"""What the map shows. Each conclusion rests on one method, at sites that were chosen on development items and
lie before the last block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.inference import behaviour_agrees, slot_alone
from wuglab.analyses.behaviour.summaries import CHANCE
from wuglab.analyses.estimates import (
    BOUNDS,
    FEWEST_SEEDS,
    above,
    difference,
    enough_clusters,
    estimate,
    estimates,
    words_known,
)
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.analyses.mechanisms import Mechanisms
from wuglab.analyses.mechanisms.maps import before_last_block
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.interventions.methods import method_named
from wuglab.report.labels import label
from wuglab.sources.contrast import CUES
from wuglab.stats.intervals import Interval
from wuglab.wording import bounded

ALIKE, _SAME_SHAPE = 0.8, 0.9
"""The least concordance, and correlation, of maps that count as the same."""


class Edit(NamedTuple):
    method: str
    layer: int
    region: str


def chosen_edits(tables: Tables, model: str) -> list[Edit]:
    """The method that recovers most of the whole vector's map, at the slot and at the last word. In each it
    takes the first layer with half of the greatest effect, which is where the feature arrives.

    A fitted direction can do more than the whole vector by opening a path that the model does not use, so
    that excess counts for nothing. There are no edits if only controls and circuits were mapped, or only the
    last block.
    """
    tried = tables.get("map_development_by_item", pd.DataFrame(columns=["model", "layer", "method"]))
    tried = before_last_block(tables, tried[tried["model"] == model])
    fitted = [m.name for m in map(method_named, tried["method"].unique()) if not (m.control or m.joint)]
    if not fitted:
        return []
    regions = tried.sort_values("region_number")["region"].unique()
    odds = tried.pivot_table("odds", ["region", "layer"], "method")
    capped = odds[fitted].clip(upper=odds["whole"], axis=0)
    best = capped[method := capped.sum().idxmax()].clip(lower=0)
    return [
        Edit(method, int((best[region] >= best[region].max() / 2).idxmax()), region)
        for region in dict.fromkeys(regions[[0, -1]])
    ]


def figure_name(tables: Tables, model: str, name: str) -> str:
    return name + f"-{list(tables.models).index(model) + 1}" * (len(tables.models) > 1)


@dataclass(frozen=True)
class _Map:
    """One model's effects by item, before the last block."""

    tables: Tables
    model: str
    items: pd.DataFrame

    def at(self, edit: Edit, condition: str) -> pd.DataFrame:
        return self.items[(self.items[["condition", *Edit._fields]] == [condition, *edit]).all(axis=1)]

    def place(self, edit: Edit) -> str:
        slot = self.tables.stimuli.contrast.slot
        return f"the {self.tables.stimuli.label(slot)}" if edit.region == slot else "the last word"

    def controls(self, edit: Edit, condition: str) -> list[Check]:
        own, random, whole = (
            self.at(edit._replace(method=name), condition) for name in (edit.method, "random", "whole")
        )
        failure, what = "a random direction does as well", "The gain over a random direction is"
        return [
            above("placebo", difference(own, random, "odds"), 0, failure, what, "yes"),
            Check(
                "whole_vector",
                bool(whole["odds"].mean() >= own["odds"].mean() / 2),
                "the direction does over twice as much as the whole vector, so the model may not use it",
                f"The whole vector gives {bounded(estimate(whole, 'odds'))}",
                "yes",
            ),
        ]

    def real_checks(self, edit: Edit) -> list[Check]:
        rows = self.at(edit, "real")
        behaves = above(
            "positive_control",
            estimate(rows, "unedited_accuracy", shares=True),
            CHANCE,
            "the model is not reliably above chance with real words",
            "Unedited accuracy is",
        )
        stimuli = self.tables.stimuli
        return [
            behaves,
            enough_clusters(rows),
            *words_known(rows, stimuli.contrast.slot),
            *slot_alone(self.tables, [stimuli.templates[rows["template"].iloc[0]]]),
        ]

    def nothing_there(self, edit: Edit, layer: int, smallest: float) -> list[Check]:
        """One method's failure at one site is no absence. `layer` is where the feature would surely be."""
        whole = self.items.query("condition == 'real' and method == 'whole' and region == @edit.region")
        odds = estimates(whole, "odds", ["layer"])
        most, reached = odds.loc[odds["mean"].idxmax()], (odds["layer"] - layer).abs().min() <= (layer == 0)
        evidence = f"At layer {most['layer']:.0f} it gives {bounded(most[BOUNDS])}"
        return [
            Check("layers_mapped", bool(reached), f"layer {layer} was not mapped", "", "no"),
            Check(
                "whole_vector", odds["high"].max() < smallest, "the whole vector may carry it", evidence, "no"
            ),
        ]

    def handover(self, first: Edit, last: Edit) -> str:
        """In words, the layer from which the last word carries more than the slot."""
        real = self.items[(self.items["condition"] == "real") & (self.items["method"] == last.method)]
        odds = real.groupby(["region", "layer"])["odds"].mean()
        behind = odds[last.region] <= odds[first.region]
        ahead = behind.index[behind.index > max(behind.index[behind], default=-1)]
        return f", which carries more than {self.place(first)} by layer {ahead[0]}" if len(ahead) else ""

    def similarity(self, method: str, cue: str, measure: str) -> Interval:
        table, keys = self.tables["map_similarity"], ["model", "method", "first", "second", "measure"]
        return Interval(*table.set_index(keys)[BOUNDS].T[self.model, method, "real", cue, measure])


def _real_words(found: _Map, general: Finding, edits: list[Edit]) -> Iterator[Finding]:
    for edit in edits:
        surely = 0 if edit == edits[0] else found.tables.models[found.model].layers - 2
        method = label("method", edit.method)
        method = method.lower() if method == method.capitalize() else method  # not an acronym or a class
        finding = replace(
            general,
            measure=f"{method} at layer {edit.layer} gives",
            estimate=estimate(found.at(edit, "real"), "odds"),
            checks=[
                *found.real_checks(edit),
                *found.controls(edit, "real"),
                *found.nothing_there(edit, surely, general.smallest),
            ],
            about=f"at {found.place(edit)}",
            figure=figure_name(found.tables, found.model, "map"),
        )
        if edit != edits[0]:
            finding = replace(
                finding,
                key="direction_last_word",
                yes=f"It reaches the last word{found.handover(edits[0], edit)}",
                no="No direction that was found at the last word carries it before the last block",
            )
        yield finding


def _new_words(found: _Map, real: Finding, edit: Edit, traced: Check) -> Iterator[Finding]:
    """Whether the direction of the finding on `real` words carries each cue's words too."""
    tables, model, place = found.tables, found.model, found.place(edit)
    cues = [cue for cue in CUES if len(found.at(edit, cue))]
    rows = {name: found.at(edit, name) for name in (*cues, "untrained")}
    bound = min(real.smallest, max(real.estimate[0], 0) / 2)  # a bound near the whole effect says nothing
    shown = Check(
        "real_words", real.verdict == "yes", "no direction is shown to carry real words", real.sentence
    )
    general = replace(real, smallest=bound, figure=figure_name(tables, model, "odds-chosen"))
    carried = {}
    for cue in cues:
        words = f"the words learned from {CUES[cue]}"
        own, untrained = (rows[name].groupby("seed")["odds"].mean() for name in (cue, "untrained"))
        carried[cue] = replace(
            general,
            key=f"direction_{cue}",
            question=f"At {place}, does real words' direction carry the new words?",
            yes=f"It carries {words}",
            no=f"It does not carry {words}",
            about=f"for {words}",
            measure="beyond untrained words, it gives",
            estimate=difference(rows[cue], rows["untrained"], "odds"),
            checks=[
                shown,
                behaviour_agrees(tables, model, cue),
                *found.controls(edit, cue),
                other_exposures(tables, cue, own - untrained, 0),
                *training_checks(tables, model, cue),
                enough_clusters(rows[cue], FEWEST_SEEDS),
            ],
        )
        mapped = replace(carried[cue], figure=real.figure, checks=[*carried[cue].checks, traced])
        yield _same_map(found, mapped, edit.method, cue)
    yield from carried.values()
    if len(cues) == 2:
        gap = difference(rows["vision"], rows["language"], "odds")
        by_seed = np.subtract(*(rows[cue].groupby("seed")["odds"].mean() for cue in cues[::-1]))
        each = [
            replace(check, name=f"{check.name}_{cue}")
            for cue in cues
            for check in (
                replace(behaviour_agrees(tables, model, cue), only_for=None),
                other_exposures(tables, cue, by_seed * np.sign(gap.mean), 0),
            )
        ]
        yield replace(
            general,
            key="cues_differ",
            question="Does it act differently on words learned from pictures and from text?",
            yes="It acts differently on them",
            no=f"It acts on them alike, to within {bound:.2g} log odds",
            about="",
            measure="paired, pictures less text is",
            estimate=gap,
            two_sided=True,
            checks=[shown, *each, enough_clusters(rows["vision"], FEWEST_SEEDS)],
        )


def _same_map(found: _Map, carried: Finding, method: str, cue: str) -> Finding:
    """A weaker word has a smaller map of the same shape, and a word that uses other directions may have one
    too. So size and shape must both say yes, or both no. Real words' directions are blind wherever real
    words carry nothing, so the whole vector's maps must agree too."""
    shape, words = found.similarity(method, cue, "correlation"), f"words learned from {CUES[cue]}"
    evidence = f"The maps' correlation is {bounded(shape)}, against a bound of {_SAME_SHAPE}"
    kept = [replace(c, only_for=None) if c.name == "behaviour_agrees" else c for c in carried.checks]
    return replace(
        carried,
        key=f"same_map_{cue}",
        question=f"Does the new words' {found.tables.stimuli.contrast.name} take the same path?",
        yes=f"The map of {words} is like that of real words",
        no=f"The map of {words} is unlike that of real words",
        measure="their concordance is",
        unit="",
        estimate=found.similarity(method, cue, "concordance"),
        null=ALIKE,
        smallest=0,
        checks=[
            *kept,
            above(
                "same_whole",
                found.similarity("whole", cue, "concordance"),
                ALIKE,
                "the words may also be carried where real ones are not",
                "The whole vector's maps have a concordance of",
                "yes",
            ),
            Check("same_shape", shape.low > _SAME_SHAPE, "the maps may differ in shape", evidence, "yes"),
            Check(
                "other_shape", shape.high < _SAME_SHAPE, "the maps may differ only in size", evidence, "no"
            ),
            Check(
                "carried",
                carried.indicated == "yes",
                "the direction is not shown to carry the words beyond untrained ones",
                f"Beyond untrained words, it gives {bounded(carried.estimate)}",
                "yes",
            ),
        ],
    )


def findings(analysis: Mechanisms, tables: Tables) -> Iterator[Finding]:
    feature, slot = tables.stimuli.contrast.name, tables.stimuli.label(tables.stimuli.contrast.slot)
    for model in tables["fitted"]["model"].unique() if "fitted" in tables else []:
        general = Finding(
            model=model,
            key="direction_real",
            question=f"Can the {feature} of real words be traced through the model?",
            yes=f"One direction at the {slot} carries it",
            no=f"No direction that was found at the {slot} carries it",
            measure="",
            estimate=NO_ESTIMATE,
            unit="log odds",
            smallest=analysis.equivalence,
        )
        if not (edits := chosen_edits(tables, model)):
            failure = "it has no map of a fitted direction before the last block"
            yield replace(general, checks=[Check("before_last_block", False, failure)])
            continue
        items = tables["map_by_item"]
        found = _Map(tables, model, before_last_block(tables, items[items["model"] == model]))
        yield from (real := list(_real_words(found, general, edits)))
        # At the last word, the new word's own vector is out of reach, so that is the harder test.
        used = -1 if real[-1].verdict == "yes" else 0
        failure = "real words are not traced all the way to the last word"
        traced = Check("whole_path", real[-1].verdict == "yes", failure, real[-1].sentence, "yes")
        yield from _new_words(found, real[used], edits[used], traced)
