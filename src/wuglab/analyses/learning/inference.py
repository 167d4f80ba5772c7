"""Whether training ran its course, which every conclusion about new words rests on."""

import math

from wuglab.analyses.base import Tables
from wuglab.analyses.learning import Learning
from wuglab.findings import Check

_MOST_CAPPED, _OF_CHANCE = 0.1, 0.9


def training_checks(tables: Tables, model: str, cue: str) -> list[Check]:
    learning = Learning.of(tables)
    history = tables["loss"][(tables["loss"]["model"] == model) & (tables["loss"]["condition"] == cue)]
    kept, last = history[history["kept"]].set_index("seed")["epoch"], history.groupby("seed")["epoch"].max()
    capped = (last - kept < learning.patience).sum()
    checks = [
        Check(
            "converged",
            capped <= _MOST_CAPPED * len(last),
            "training was stopped by the cap on epochs before it had converged",
            f"{capped} of {len(last)} seeds stopped at the cap of "
            f"{last.max() if capped else learning.epochs} epochs",
        )
    ]
    error = history["development"][history["kept"]].mean()
    chance = math.log(len(tables.stimuli.words.names)) if learning.stopping == "choice" else 0.5
    checks.append(
        Check(
            "exposures_learned",
            error < _OF_CHANCE * chance,
            "training could not tell the words apart even in exposures like those that it was given",
            f"The error on held-out exposures is {error:.2f}, where chance is {chance:.2f}",
            "no",
        )
    )
    if learning.rate is None and len(learning.rates) > 2:
        rate, ends = history["rate"].iloc[0], (min(learning.rates), max(learning.rates))
        checks.append(
            Check(
                "rate_inside_grid",
                ends[0] < rate < ends[1],
                "the chosen learning rate is at an end of those tried",
                f"{rate:g}, of {ends[0]:g} to {ends[1]:g}",
            )
        )
    return checks
