"""What the interventions show. Each conclusion rests on one method and layer, chosen on development items.

The last block is never chosen: an edit there only reads the model's behaviour again.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import FEWEST_SEEDS, above, difference, enough_clusters, estimate, words_known
from wuglab.analyses.learning.inference import training_checks
from wuglab.analyses.mechanisms.summaries import best_layers
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.interventions.methods import method_named
from wuglab.sources.contrast import CUES

if TYPE_CHECKING:
    from wuglab.analyses.mechanisms import Mechanisms


def chosen_edit(tables: Tables, model: str) -> tuple[str, int] | None:
    """An interchange comes before a push, which moves any word, taught or not."""
    if "development_odds" not in tables:
        return None
    tried = tables["development_odds"]
    tried = best_layers(tried[(tried["model"] == model) & (tried["layer"] < tables.models[model].layers - 1)])
    ranked = [
        (method.edit == "interchange", odds, name, int(layer))
        for _, name, layer, odds in tried.itertuples(index=False)
        if not (method := method_named(name)).control
    ]
    return max(ranked)[2:] if ranked else None


def _for_model(analysis: "Mechanisms", tables: Tables, model: str, items: pd.DataFrame) -> Iterator[Finding]:
    feature = tables.stimuli.contrast.name
    general = Finding(
        model=model,
        key="direction_real",
        question=f"Before the last block, is there a direction that controls the {feature} of held-out "
        "real words?",
        yes=f"A direction controls the {feature} of held-out real words",
        no=f"No direction that was found controls the {feature} of held-out real words",
        measure="",
        estimate=NO_ESTIMATE,
        unit="log odds",
        smallest=analysis.equivalence,
    )
    chosen = chosen_edit(tables, model)
    items = items[items["layer"] == chosen[1]] if chosen else items[:0]
    if not chosen or not (items["condition"] == "real").any():
        failure = "no method but the controls was fitted and tested at a single layer before the last"
        yield replace(general, checks=[Check("before_last_block", False, failure)])
        return
    (method, layer), general = chosen, replace(general, figure="odds-chosen")
    rows = dict(list(items[items["method"] == method].groupby("condition", sort=False)))
    random = dict(list(items[items["method"] == "random"].groupby("condition", sort=False)))

    def checks(condition: str) -> list[Check]:
        if condition not in random:
            return [
                Check(
                    "placebo",
                    False,
                    "it has no random direction to compare with",
                    "Add the method 'random'.",
                    "yes",
                )
            ]
        gain = difference(rows[condition], random[condition], "odds")
        return [
            above(
                "placebo",
                gain,
                0,
                "a random direction does as well",
                "The gain over a random direction is",
                "yes",
            )
        ]

    kept = [
        Check("all_items", False, "only the items that the model gets right were kept")
    ] * analysis.correct_only
    common = [*kept, *words_known(rows["real"], tables.stimuli.contrast.slot)]
    where, real = f"{method} at layer {layer}", estimate(rows["real"], "odds")
    behaves = (
        [
            above(
                "positive_control",
                estimate(rows["real"], "unedited_accuracy", shares=True),
                0.5,
                "the model is not reliably above chance with real words",
                "Unedited accuracy is",
            )
        ]
        if "unedited_accuracy" in items and items["unedited_accuracy"].notna().all()
        else []
    )
    yield replace(
        general,
        measure=f"{where} gives",
        estimate=real,
        checks=[*behaves, *checks("real"), enough_clusters(rows["real"]), *common],
    )
    common += [
        *behaves,
        above("real_words", real, 0, "the direction does not control real words", "On real words it gives"),
    ]
    if method_named(method).edit == "add":
        common.append(
            Check(
                "interchange",
                False,
                "it has only pushes, which move a word whatever it has learned",
                "Add the method 'das'.",
            )
        )
    cues = [cue for cue in CUES if cue in rows and "untrained" in rows]
    for cue in cues:
        words = f"the words learned from {CUES[cue]}"
        yield replace(
            general,
            key=f"direction_{cue}",
            question=f"Does that direction carry {words}?",
            yes=f"The direction found on real words carries {words}",
            no=f"The direction found on real words does not carry {words}",
            measure=f"beyond its effect on untrained words, {where} gives",
            estimate=difference(rows[cue], rows["untrained"], "odds"),
            checks=[
                *common,
                *checks(cue),
                *training_checks(tables, model, cue),
                enough_clusters(rows[cue], FEWEST_SEEDS),
            ],
        )
    if len(cues) == 2:
        trained = [
            replace(c, name=f"{c.name}_{cue}") for cue in cues for c in training_checks(tables, model, cue)
        ]
        yield replace(
            general,
            key="cues_differ",
            question="Does it act differently on words learned from pictures and from text?",
            yes="The direction acts differently on the two cues' words",
            no=f"The direction acts on the two cues' words alike, to within {analysis.equivalence:g} "
            "log odds",
            measure="pictures less text is",
            estimate=difference(rows["vision"], rows["language"], "odds"),
            two_sided=True,
            checks=[*common, *trained, enough_clusters(rows["vision"], FEWEST_SEEDS)],
        )


def findings(analysis: "Mechanisms", tables: Tables) -> Iterator[Finding]:
    items = tables.get("odds_by_item", pd.DataFrame(columns=["model"]))
    for model in tables["fitted"]["model"].unique() if "fitted" in tables else []:
        yield from _for_model(analysis, tables, model, items[items["model"] == model])
