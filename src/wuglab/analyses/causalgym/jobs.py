"""Comparing the methods on one task."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from wuglab.analyses.interchange import fit_methods, map_keys, map_sites, odds_by_item, pairs_of
from wuglab.engine.model import Model
from wuglab.interventions.edits import Intervention
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.sources.items import ItemSet, roles_of
from wuglab.store.results import Result


def _relabelled(items: ItemSet, labels: Sequence[str]) -> ItemSet:
    roles = roles_of(items)
    arbitrary = items.conditions[roles.factor].map(dict(zip(roles.levels, labels)))
    return replace(items, texts=items.texts.assign(**{roles.target: arbitrary}))


def compare_methods(
    model: Model,
    training: ItemSet,
    testing: ItemSet,
    methods: Sequence[tuple[str, int]],
    fitting: FitSettings,
    control_labels: tuple[str, str],
) -> Result:
    """`methods` are names with their versions."""
    names, sites = [name for name, _ in methods], map_sites(training, range(len(model.blocks)))
    keys = map_keys(training, [(name, site) for name in names for site in sites])
    found = fit_methods(pairs_of(model, training), sites, names, fitting)

    def tested(items: ItemSet) -> pd.DataFrame:
        return odds_by_item(
            items, pairs_of(model, items), keys, [Intervention([d]) for name in names for d in found[name]]
        )

    by_item = tested(testing)
    if trained := [name for name in names if method_named(name).trained]:
        found |= fit_methods(pairs_of(model, _relabelled(training, control_labels)), sites, trained, fitting)
    by_item["control_odds"] = tested(_relabelled(testing, control_labels))["odds"]
    by_item["selectivity"] = by_item["odds"] - by_item["control_odds"]
    cells = by_item.groupby(["task", *keys], sort=False, as_index=False)[
        ["odds", "flipped", "control_odds", "selectivity"]
    ].mean()
    return {"cells": cells.rename(columns={"flipped": "accuracy"}), "selectivity_by_item": by_item}
