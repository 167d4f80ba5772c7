"""Comparing the levels' words after each prompt."""

from wuglab.analyses.behaviour.jobs import margins_by_item
from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.sources.items import ItemSet, roles_of
from wuglab.store.results import Result


def test_production(model: Model, items: ItemSet, target_only: bool, **learned: Result) -> Result:
    """With real words, or with one seed's words in each condition."""
    everything = [range(len(items) // len(roles_of(items).levels))]
    words, conditions = by_condition(learned), list(learned) or ["real"]
    return {"production_by_item": margins_by_item(model, [items], everything, target_only, words, conditions)}
