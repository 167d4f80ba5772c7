"""Whether training ran its course, which every conclusion about new words rests on."""

import math

from wuglab.analyses.base import Tables
from wuglab.analyses.learning import Learning
from wuglab.findings import Check
from wuglab.learning.recipe import good_rates
from wuglab.wording import listed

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
            f"{last.max() if capped else learning.epochs} epochs"
            + ". Raise learning.epochs, or use the recipe 'converged'."
            * bool(capped),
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
    swept = (
        tables["sweep"].merge(history[["model", "condition"]].head(1)) if "sweep" in tables else history[:0]
    )
    if learning.rate is None and swept["rate"].nunique() > 2:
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
