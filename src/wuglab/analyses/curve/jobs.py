"""Learning from fewer exposures, and testing the result."""

from collections.abc import Sequence

from wuglab.analyses.behaviour.jobs import margins_by_item
from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.sources.items import ItemSet
from wuglab.store.results import Result


def test_curve(
    model: Model, sets: Sequence[ItemSet], numbers: Sequence[range], target_only: bool, **learned: Result
) -> Result:
    """One seed's words, by the number of exposures that taught them."""
    table = margins_by_item(model, sets, numbers, target_only, by_condition(learned), list(learned))
    converged = {
        count: "_loss" not in own or own["_loss"]["converged"].all() for count, own in learned.items()
    }
    counts = table.pop("condition")
    return {"curve_by_item": table.assign(exposures=counts.astype(int), converged=counts.map(converged))}
