"""Whether training ran its course, which every conclusion about new words rests on."""

import math

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.analyses.learning import Learning
from wuglab.findings import Check
from wuglab.learning.recipe import good_rates
from wuglab.stats.intervals import resampled_low
from wuglab.wording import listed

_MOST_CAPPED, _OF_CHANCE = 0.1, 0.9


def training_checks(tables: Tables, model: str, cue: str) -> list[Check]:
    learning = Learning.of(tables)
    history = tables["loss"][(tables["loss"]["model"] == model) & (tables["loss"]["condition"] == cue)]
    kept = history[history["kept"]]
    capped = (~kept["converged"].astype(bool)).sum()
    checks = [
        Check(
            "converged",
            capped <= _MOST_CAPPED * len(kept),
            "training was stopped by the cap on epochs before it had converged",
            f"{capped} of {len(kept)} seeds stopped at the cap of "
            f"{history['epoch'].max() if capped else learning.epochs} epochs"
            + ". Raise learning.epochs."
            * bool(capped),
        )
    ]
    error = kept["development"].mean()
    by_log_loss = learning.optimiser == "adam" and learning.stopping == "choice"
    chance = math.log(len(tables.stimuli.words.names)) if by_log_loss else 0.5
    checks.append(
        Check(
            "exposures_learned",
            error < _OF_CHANCE * chance,
            "training is not shown to tell the words apart even in exposures like those that it was given",
            "No exposures were held out"
            if math.isnan(error)
            else f"The error on held-out exposures is {error:.2f}, where chance is {chance:.2f}",
            "no",
        )
    )
    swept = (
        tables["sweep"].merge(history[["model", "condition"]].head(1)) if "sweep" in tables else history[:0]
    )
    if learning.sweeps and swept["rate"].nunique() > 2:
        lowest, highest, good = swept["rate"].min(), swept["rate"].max(), good_rates(swept)
        checks.append(
            Check(
                "rate_inside_grid",
                any(lowest < rate < highest for rate in good),
                "the best learning rate is at an end of those tried",
                f"Of {lowest:g} to {highest:g}, those that do best are "
                f"{listed(f'{rate:g}' for rate in good)}",
            )
        )
    return checks


def other_exposures(tables: Tables, cue: str, by_seed: pd.Series, null: float) -> Check:
    """Whether an effect, measured for each seed, would hold with a new pool of exposures. More seeds on the
    same pool would make any accident of that pool look reliable."""
    pool = tables.stimuli.fewest_exposures(cue)
    drawn = Learning.of(tables).drawn_from(pool)
    if drawn == pool:
        failure = "every seed was taught the same exposures, so the effect may be an accident of those"
        return Check(
            "other_exposures", False, failure, "Let each seed draw some: see learning.exposures.", "yes"
        )
    low = resampled_low(by_seed, drawn, pool)
    return Check(
        "other_exposures",
        bool(low > null),
        "the effect varies so much with the exposures drawn that others might not give it",
        f"Each seed drew {drawn} of {pool} exposures. Over such pools, the lower bound is {low:.2f}",
        "yes",
    )
