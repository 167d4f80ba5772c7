"""How often the word that a prompt calls for is the likelier one."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.behaviour import Behaviour
from wuglab.analyses.behaviour.inference import behaviour_agrees, no_flags, untaught_at_chance
from wuglab.analyses.behaviour.summaries import CHANCE, FEWEST_SEEDS_FOR_ACCURACY, won
from wuglab.analyses.estimates import above, enough_clusters, estimate, estimates
from wuglab.analyses.learning import in_usual_order
from wuglab.analyses.learning.inference import other_exposures, training_checks
from wuglab.findings import Finding
from wuglab.sources.contrast import CUES
from wuglab.stats.intervals import Interval
from wuglab.stimuli.templates import fill

if TYPE_CHECKING:
    from wuglab.analyses.production import Production

_QUESTIONS = {
    False: ("produced", "Does the model produce the new word that a prompt calls for?"),
    True: ("produced_after_mention", "Does it produce that word when the prompt mentions another form?"),
}


def choices(analysis: "Production", tables: Tables) -> pd.DataFrame:
    """A row for each prompt and rival word: the `level` that is called for, and if its word is `right`."""
    items, levels = in_usual_order(tables["production_by_item"]), tables.stimuli.contrast.levels
    prompts, parts = analysis.prompts_for(tables.stimuli), []
    names = dict(zip(levels, tables.stimuli.words.names))
    for pair in combinations(levels, 2):
        own = items[items["levels"] == "-".join(pair)] if "levels" in items else items
        for level, name in zip(pair, ("margin_first", "margin_second")):
            texts = [fill(prompts[item][levels.index(level)], names) for item in own["item"]]
            parts.append(own.assign(level=level, prompt=texts, margin=own[name], right=won(own[name])))
    return pd.concat(parts, ignore_index=True)


def summarise(analysis: "Production", tables: Tables) -> dict[str, pd.DataFrame]:
    if "production_by_item" not in tables:
        return {}
    rows, keys = choices(analysis, tables), ["model", "condition", "level", "mentioned"]
    by_prompt = rows.groupby([*keys, "prompt"], sort=False, as_index=False)
    return {
        "production": estimates(rows, "right", keys, shares=True),
        "production_by_prompt": by_prompt.agg(accuracy=("right", "mean"), margin=("margin", "mean")),
    }


def _hardest(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the level that is least often right. Always giving one word gets half of all prompts."""
    return rows[rows["level"] == rows.groupby("level", sort=False)["right"].mean().idxmin()]


def _lowest_accuracy(rows: pd.DataFrame) -> Interval:
    return estimate(_hardest(rows), "right", shares=True)


def findings(analysis: "Production", tables: Tables) -> Iterator[Finding]:
    if "production_by_item" not in tables:
        return
    stimuli = tables.stimuli
    for (model, mentioned), items in choices(analysis, tables).groupby(["model", "mentioned"], sort=False):
        key, question = _QUESTIONS[bool(mentioned)]
        after = " after another form" * bool(mentioned)
        rows = dict(list(items.groupby("condition", sort=False)))
        for cue in (cue for cue in CUES if cue in rows):
            own, words = _hardest(rows[cue]), f"the words learned from {CUES[cue]}"
            level = stimuli.label(own["level"].iloc[0])
            yield Finding(
                model=str(model),
                key=f"{key}_{cue}",
                question=question,
                yes=f"It produces each of {words}{after}",
                no=f"It does not produce each of {words}{after}",
                measure=f"for the {level}, which does worst, accuracy is",
                estimate=estimate(own, "right", shares=True),
                null=CHANCE,
                smallest=Behaviour.of(tables).smallest,
                checks=[
                    above(
                        "positive_control",
                        _lowest_accuracy(rows["real"]),
                        CHANCE,
                        "the model does not reliably give real words' forms after these prompts",
                        "With real words, the lowest accuracy is",
                    ),
                    untaught_at_chance(rows, _lowest_accuracy, "The lowest accuracy"),
                    behaviour_agrees(tables, str(model), cue),
                    no_flags(pd.concat([rows["real"], own])),
                    other_exposures(tables, cue, own.groupby("seed")["right"].mean(), CHANCE),
                    *training_checks(tables, str(model), cue),
                    enough_clusters(own, FEWEST_SEEDS_FOR_ACCURACY),
                ],
                about=f"for {words}{after}",
                figure="production",
            )
