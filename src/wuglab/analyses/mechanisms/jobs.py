"""Fitting directions on real words, and testing them on held-out real words and on new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from wuglab.analyses.interchange import fit_methods, odds_by_item, pairs_of, right_in_both
from wuglab.analyses.learning.words import by_condition
from wuglab.engine.model import Model
from wuglab.interventions.attribution import attribute, circuit, top_units
from wuglab.interventions.counterfactuals import Counterfactuals
from wuglab.interventions.edits import Intervention
from wuglab.interventions.effects import effects
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.sources.items import ItemSet, before_target, from_slot
from wuglab.store.results import Result
from wuglab.store.runs import slug
from wuglab.store.values import Direction, Site


@dataclass(frozen=True)
class Search:
    """All the settings that a job's result depends on. `methods` are names with their versions."""

    methods: Sequence[tuple[str, int]]
    layers: Sequence[int]
    fitting: FitSettings
    push: float | None
    tops: Sequence[int]
    components: Sequence[str]
    correct_only: bool
    every_fifth_layer: bool

    def unit_sites(self, model: Model, items: ItemSet, component: str) -> list[Site]:
        count = len(model.blocks)
        layers = range(min(2, count - 1), count, 5) if self.every_fifth_layer else range(count)
        return [Site(layer, region, component) for layer in layers for region in from_slot(items)]

    def circuit(self, model: Model, items: ItemSet, fitted: Result, component: str, top: int) -> Intervention:
        units = fitted["units"][fitted["units"]["component"] == component]
        return Intervention(circuit(model, self.unit_sites(model, items, component), units.head(top)))

    def edits(self, model: Model, items: ItemSet, fitted: Result) -> tuple[pd.DataFrame, list[Intervention]]:
        """Each method and layer, and its direction as that method applies it. A circuit has no layer."""
        directions = sorted(
            (d for d in fitted.values() if isinstance(d, Direction)), key=lambda d: d.site.layer
        )
        found: dict[tuple[str, int | None], Intervention] = {}
        for name, _ in self.methods:
            method, own = method_named(name), [d for d in directions if d.method == name]
            if name == "atp" and "units" in fitted:
                found[name, None] = self.circuit(model, items, fitted, self.components[0], max(self.tops))
            elif method.joint and own:
                found[name, None] = Intervention(own)
            else:
                for d in own:
                    push = self.push or float(fitted["_gaps"][d.site.layer])
                    found[name, d.site.layer] = Intervention(
                        [d], method.edit, push if method.edit == "add" else None
                    )
        return pd.DataFrame(list(found), columns=["method", "layer"]).astype({"layer": "Int64"}), list(
            found.values()
        )


def _best_units(model: Model, search: Search, items: ItemSet, pairs: Counterfactuals) -> pd.DataFrame:
    """The units of each component that attribution ranks highest, from one backward pass."""
    groups = [search.unit_sites(model, items, component) for component in search.components]
    scores, tables = iter(attribute(pairs, sum(groups, []))), []
    for group in groups:
        units = top_units([next(scores) for _ in group], max(search.tops))
        sites = [group[site] for site in units["site"]]
        places = {"layer": [site.layer for site in sites], "region": [site.region for site in sites]}
        tables.append(units.assign(component=group[0].component, **places))
    return pd.concat(tables)


def fit_directions(model: Model, search: Search, training: ItemSet, development: ItemSet) -> Result:
    pairs, methods = pairs_of(model, training), [name for name, _ in search.methods]
    if search.correct_only:
        kept = right_in_both(effects(pairs, [])[0])
        if kept.sum() < 4:
            return {"fitted": pd.DataFrame({"items": [0]})}
        pairs = pairs.select(kept)
    sites = [Site(layer, before_target(training)[-1]) for layer in search.layers]
    found = fit_methods(
        pairs,
        sites,
        list(dict.fromkeys(name for name in ("diffmean", *methods) if name != "atp")),
        search.fitting,
    )
    result: Result = {
        "fitted": pd.DataFrame({"items": [len(pairs) // 2]}),
        "_gaps": np.zeros(len(model.blocks)),
    }
    result["_gaps"][list(search.layers)] = [direction.gap for direction in found["diffmean"]]
    owner = "-".join(map(str, training.conditions.filter(["template", "levels"]).iloc[0]))
    for name in set(methods) & set(found):
        result |= {slug(f"template{owner}-{name}-layer{d.site.layer}"): d for d in found[name]}
    tried = odds_by_item(
        development,
        pairs_of(model, development),
        *search.edits(model, development, result),
        correct_only=search.correct_only,
    )
    result["development_odds"] = tried.groupby(["method", "layer"], sort=False, as_index=False)["odds"].mean()
    return result | ({"units": _best_units(model, search, training, pairs)} if "atp" in methods else {})


def _tested(
    model: Model,
    search: Search,
    items: ItemSet,
    keys: pd.DataFrame,
    edits: Sequence[Intervention],
    learned: dict[str, Result],
) -> pd.DataFrame:
    pairs = pairs_of(model, items, by_condition(learned))
    return odds_by_item(items, pairs, keys, edits, list(learned) or ["real"], search.correct_only)


def test_directions(
    model: Model, search: Search, items: ItemSet, fitted: Result, **learned: Result
) -> Result:
    """On real words, or on one seed's words in each condition."""
    return {"odds_by_item": _tested(model, search, items, *search.edits(model, items, fitted), learned)}


def compare_rates(model: Model, search: Search, items: ItemSet, fitted: Result, **learned: Result) -> Result:
    """On one cue's words, by the learning rate that taught them."""
    table = _tested(model, search, items, *search.edits(model, items, fitted), learned)
    return {"rate_by_item": table.assign(rate=table.pop("condition").astype(float))}


def compare_components(
    model: Model, search: Search, items: ItemSet, fitted: Result, **learned: Result
) -> Result:
    """Attribution patching with each number of units of each component."""
    if "units" not in fitted:
        return {}
    keys = list(product(search.components, search.tops))
    circuits = [search.circuit(model, items, fitted, *key) for key in keys]
    return {
        "attribution_by_item": _tested(
            model, search, items, pd.DataFrame(keys, columns=["component", "top"]), circuits, learned
        )
    }
