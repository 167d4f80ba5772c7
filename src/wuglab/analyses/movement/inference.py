"""Whether the new words parted as real words of their levels do."""

from collections.abc import Iterator

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour.inference import behaviour_agrees
from wuglab.analyses.estimates import BOUNDS, FEWEST_SEEDS
from wuglab.analyses.learning import in_usual_order
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.findings import Check, Finding
from wuglab.sources.contrast import CUES
from wuglab.sources.items import FEWEST_WORDS
from wuglab.stats.intervals import clustered, interval

_MEASURES = {"movement": "full space", "movement_pca": "PCA plane"}
_SMALLEST = 0.05
"""The least parting that is worth having, as a share of the distance between real words' levels."""


def trained(tables: Tables) -> pd.DataFrame:
    return in_usual_order(tables["movement"].query("condition != 'untrained'"))


def _separation(tables: Tables) -> pd.Series:
    """For each model, condition and seed, how far the words parted, as a share of the distance between real
    words' levels. Runs of format 1 did not record that distance."""
    moved, feature = trained(tables), tables.stimuli.contrast
    share = moved["movement"] / moved.get("real_distance", float("nan"))
    if len(feature.levels) == 2:  # they share one axis, on which the second should move backwards
        share *= 2 - 4 * (moved[feature.name] == feature.levels[1])
    return share.groupby([moved[key] for key in ("model", "condition", "seed")], sort=False).mean()


def summarise(tables: Tables) -> dict[str, pd.DataFrame]:
    """The tests are those of Studdiford and Misra's Table 1: each word's movement against 0, over seeds."""
    keys, rows = ["model", "condition", tables.stimuli.contrast.name], []
    for name, measure in _MEASURES.items():
        for key, own in trained(tables).groupby(keys, sort=False):
            found = clustered(own[name], [own["seed"]])
            t = found.mean / found.se if found.se > 0 else float("nan")
            rows.append([*key, *found.interval(), len(own), measure, t, found.df, found.p])
    summary = pd.DataFrame(rows, columns=[*keys, *BOUNDS, "n", "measure", "t", "df", "p"])
    shares = _separation(tables).rename("share").reset_index()
    return {"movement_summary": summary, "separation": interval(shares, "share", keys[:2], proportion=False)}


def findings(tables: Tables) -> Iterator[Finding]:
    feature = tables.stimuli.contrast
    for model, shares in _separation(tables).groupby("model", sort=False):
        parting = shares.droplevel("model")
        entries = int((tables["reference"]["model"] == model).sum()) // len(feature.levels)
        for cue in (cue for cue in CUES if cue in parting.index):
            seeds = len(parting[cue])
            yield Finding(
                model=str(model),
                key=f"moved_{cue}",
                question=f"Do the new words' vectors part as those of real words of each {feature.name} do?",
                yes=f"The words learned from {CUES[cue]} parted as real words do",
                no=f"The words learned from {CUES[cue]} did not part as real words do",
                about=f"for the words learned from {CUES[cue]}",
                measure="beyond shuffled words, they parted by",
                unit="of real words' distance",
                estimate=clustered(parting[cue] - parting["shuffled"]).interval(),
                smallest=_SMALLEST,
                checks=[
                    behaviour_agrees(tables, str(model), cue),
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
                figure="separation" if parting.notna().any() else "movement",
            )
