"""Whether the new words parted as real words of their levels do."""

from collections.abc import Iterator

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.inference import CHANCE, by_condition, learning_checks, swap_accuracy
from wuglab.analyses.estimates import FEWEST_SEEDS, above
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.findings import Check, Finding
from wuglab.sources.contrast import CUES
from wuglab.sources.items import FEWEST_WORDS
from wuglab.stats.intervals import clustered, interval

_MEASURES = {"movement": "full space", "movement_pca": "PCA plane"}
_SMALLEST = 0.05
"""The least parting that is worth having, as a share of the distance between real words' levels."""


def trained(tables: Tables) -> pd.DataFrame:
    return by_condition(tables["movement"].query("condition != 'untrained'"))


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    moved, keys = trained(tables), ["model", "condition", tables.stimuli.contrast.name]
    parts = [interval(moved, name, keys, "seed").assign(measure=label) for name, label in _MEASURES.items()]
    return {"movement_summary": pd.concat(parts, ignore_index=True)}


def findings(tables: Tables) -> Iterator[Finding]:
    feature = tables.stimuli.contrast
    for model, moved in trained(tables).groupby("model", sort=False):
        # Two words share one axis, on which the second should move backwards.
        signs = 1 - 2 * ((moved[feature.name] == feature.levels[1]) & (len(feature.levels) == 2))
        own = (moved["movement"] * signs).groupby([moved["condition"], moved["seed"]]).mean()
        parting = own * 2 if len(feature.levels) == 2 else own
        distance = moved["real_distance"].mean() if "real_distance" in moved else float("nan")
        entries = int((tables["reference"]["model"] == model).sum()) // len(feature.levels)
        for cue in (cue for cue in CUES if cue in parting.index):
            seeds = len(parting[cue])
            yield Finding(
                model=str(model),
                key=f"moved_{cue}",
                question=f"Taught from {CUES[cue]}, do the new words' vectors part as real words of "
                f"each {feature.name} do?",
                yes=f"The words taught from {CUES[cue]} parted as real words do",
                no=f"The words taught from {CUES[cue]} did not part as real words do",
                measure="beyond shuffled words, they parted by",
                estimate=clustered(parting[cue] - parting["shuffled"]).interval(),
                smallest=_SMALLEST * distance,
                checks=[
                    above(
                        "behaviour_agrees",
                        swap_accuracy(tables, str(model), cue),
                        CHANCE,
                        "the words are not shown to behave accordingly, and any exposures move them "
                        "somewhere",
                        "In the analysis 'behaviour', swap accuracy is",
                        "yes",
                    ),
                    *learning_checks(tables, str(model), cue),
                    other_exposures(tables, cue, parting[cue], 0),
                    *training_checks(tables, str(model), cue),
                    Check(
                        "enough_words",
                        entries >= FEWEST_WORDS,
                        f"its axis rests on fewer than {FEWEST_WORDS} entries of real words",
                        f"{entries} entries",
                    ),
                    Check(
                        "enough_clusters",
                        seeds >= FEWEST_SEEDS,
                        f"it has fewer than {FEWEST_SEEDS} seeds",
                        f"{seeds} seeds",
                    ),
                ],
                figure="movement",
            )
