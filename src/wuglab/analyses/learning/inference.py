"""Whether training ran its course, which every conclusion about new words rests on."""

from wuglab.analyses.base import Tables
from wuglab.analyses.learning import Learning
from wuglab.findings import Check

_MOST_CAPPED = 0.5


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
