"""Interchanges at each layer and region, from the slot to the last word before the target."""

from collections.abc import Sequence
from dataclasses import dataclass

from wuglab.analyses.interchange import map_keys, map_sites, odds_by_item, pairs_of
from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.interventions.edits import Intervention
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.sources.items import ItemSet
from wuglab.store.results import Result
from wuglab.store.runs import slug
from wuglab.store.values import Direction, Site


@dataclass(frozen=True)
class Grid:
    """All the settings that a map depends on. `methods` are names with their versions."""

    methods: Sequence[tuple[str, int]]
    layers: Sequence[int]
    fitting: FitSettings


def fit_map(model: Model, grid: Grid, training: ItemSet) -> Result:
    pairs, sites, regions = pairs_of(model, training), map_sites(training, grid.layers), list(training.texts)
    owner = "-".join(["map", *training.conditions.filter(["levels"]).iloc[0]])
    return {
        slug(f"{owner}-{name}-layer{d.site.layer}-region{regions.index(d.site.region)}"): d
        for name, _ in grid.methods
        for d in method_named(name).at_each(pairs, sites, grid.fitting)
    }


def test_map(
    model: Model, grid: Grid, items: ItemSet, table: str, fitted: Result, **learned: Result
) -> Result:
    """On real words, or on one seed's words in each condition."""
    found: dict[tuple[str, Site], Direction] = {(d.method, d.site): d for d in fitted.values()}
    sites = [Site(layer, region) for layer in grid.layers for region in items.texts]
    cells = [(name, site) for name, _ in grid.methods for site in sites if (name, site) in found]
    pairs, edits = pairs_of(model, items, by_condition(learned)), [Intervention([found[c]]) for c in cells]
    return {table: odds_by_item(items, pairs, map_keys(items, cells), edits, list(learned) or ["real"])}
