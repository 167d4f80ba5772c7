"""The jobs that fit directions on real words, and test them on held-out real words and on new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.interventions.attribution import attribute, circuit, top_units
from wuglab.interventions.counterfactuals import Counterfactuals, counterfactuals
from wuglab.interventions.edits import Intervention
from wuglab.interventions.effects import effects
from wuglab.interventions.fitting import fit
from wuglab.interventions.methods import method_named
from wuglab.probing.directions import FITTERS, PAPER_PUSH
from wuglab.stimuli.templates import Split, fill, regions_of
from wuglab.store.results import Result
from wuglab.store.values import Direction, Site, Words
from wuglab.study.contrast.spec import Mechanisms, regions_before
from wuglab.study.contrast.testing import Materials
from wuglab.study.contrast.words import by_condition, chat_for

_PUSHED = (*FITTERS, "random")
COMPONENT_ITEMS = 100
_LABEL, _LEVEL = "<label>", "<level>"


def layers_of(settings: Mechanisms, count: int) -> list[int]:
    chosen = settings.layers or [int(count > 2), *range(5, count, 5), count - 1]
    return sorted({layer % count for layer in chosen})


@dataclass(frozen=True)
class Protocol:
    """One template's mechanism experiment."""

    materials: Materials
    template: str
    number: int
    levels: tuple[str, str]
    settings: Mechanisms
    paper: bool

    @property
    def regions(self) -> dict[str, str]:
        return regions_before(self.template, self.materials.design.target)

    def pairs(
        self, model: Model, split: Split, count: int, deal: int = 0, words: Words | None = None
    ) -> Counterfactuals:
        """Only the slot differs within a pair, except that the paper also turns the opposite words round."""
        design, items = self.materials.design, self.materials.items(model, self.template, split, count, deal)
        pieces = self.regions | {_LABEL: regions_of(self.template)[design.target]}

        def side(level: int) -> pd.DataFrame:
            word, rows = words.names[level] if words else None, []
            for number, item in items.items():
                forms = design.forms(item, level, word, None if self.paper else number % 2)
                rows.append({name: fill(piece, forms) for name, piece in pieces.items()})
            return pd.DataFrame(rows).assign(**{_LEVEL: self.levels[level]})

        options: dict[str, Any] = {
            "separator": "",
            "chat": chat_for(model, self.materials.chat),
            "words": words,
        }
        made = counterfactuals(
            model, side(0), side(1), list(self.regions), label=_LABEL, condition=_LEVEL, **options
        )
        made.table["item"] = np.array(list(items))[made.table["pair"]]
        return made

    def kept(self, before: np.ndarray) -> np.ndarray:
        """The paper keeps only the items that the model gets right in both levels."""
        return (
            np.repeat((before.reshape(-1, 2) < 0).all(axis=1), 2)
            if self.paper
            else np.ones(len(before), dtype=bool)
        )

    def unit_sites(self, model: Model, component: str) -> list[Site]:
        count, regions = len(model.blocks), list(self.regions)
        layers = range(min(2, count - 1), count, 5) if self.paper else range(count)
        later = regions[regions.index(self.materials.design.slot) :]
        return [Site(layer, region, component) for layer in layers for region in later]

    def circuit(self, model: Model, fitted: Result, component: str, top: int) -> Intervention:
        units = fitted["units"][fitted["units"]["component"] == component]
        return Intervention(circuit(model, self.unit_sites(model, component), units.head(top)))

    def methods(self, model: Model, fitted: Result) -> tuple[pd.DataFrame, list[Intervention]]:
        """Each method and layer, and its direction as that method applies it."""
        settings, found = self.settings, {}
        for d in (value for value in fitted.values() if isinstance(value, Direction)):
            push = settings.push or (PAPER_PUSH if self.paper else float(fitted["_gaps"][d.site.layer]))
            found[d.method, d.site.layer] = (
                Intervention([d], "add", push) if d.method in _PUSHED else Intervention([d])
            )
        if "units" in fitted:
            found["atp", -1] = self.circuit(model, fitted, settings.components[0], max(settings.tops))
        keys = [key for method in settings.methods for key in sorted(found) if key[0] == method]
        table = pd.DataFrame(keys, columns=["method", "layer"]).astype({"layer": "Int64"})
        return table.assign(layer=table["layer"].mask(table["method"] == "atp")), [found[key] for key in keys]

    def odds(
        self,
        pairs: Counterfactuals,
        conditions: Sequence[str],
        keys: pd.DataFrame,
        interventions: Sequence[Intervention],
    ) -> pd.DataFrame:
        """A row for each intervention, condition and item: the mean of its two directions."""
        before, after = effects(pairs, interventions)
        kept = self.kept(before)
        items = pairs.table[kept][::2]
        table = keys.merge(
            pd.DataFrame(
                {
                    "condition": np.array(conditions)[items.get("seed", 0 * items["item"])],
                    "item": items["item"],
                }
            ),
            how="cross",
        )
        both = {"odds": (after - before)[:, kept], "flipped": after[:, kept] > 0}
        return table.assign(**{name: values.reshape(-1, 2).mean(1) for name, values in both.items()})


def fit_directions(model: Model, protocol: Protocol) -> Result:
    settings = protocol.settings
    pairs = protocol.pairs(model, "train", settings.train_items)
    if protocol.paper:
        kept = protocol.kept(effects(pairs, [])[0])
        if kept.sum() < 4:
            return {"fitted": pd.DataFrame({"items": [0]})}
        pairs = pairs.select(kept)
    sites = [Site(layer, list(protocol.regions)[-1]) for layer in layers_of(settings, len(model.blocks))]
    result: Result = {
        "fitted": pd.DataFrame({"items": [len(pairs) // 2]}),
        "_gaps": np.zeros(len(model.blocks)),
    }
    result["_gaps"][[site.layer for site in sites]] = [
        direction.gap for direction in fit(pairs, sites, "diffmean")
    ]
    training = {"steps": settings.das_steps, "batch": settings.das_batch, "rate": settings.das_rate}
    for method in (method for method in settings.methods if method != "atp"):
        for found in fit(pairs, sites, method, **settings_for(method, training)):
            result[f"template{protocol.number}-{method}-layer{found.site.layer}"] = found
    development = protocol.pairs(model, "development", settings.development_items)
    chosen_on = protocol.odds(development, ["real"], *protocol.methods(model, result))
    result["development_odds"] = chosen_on.groupby(["method", "layer"], sort=False, as_index=False)[
        "odds"
    ].mean()
    if "atp" in settings.methods:
        groups = [protocol.unit_sites(model, component) for component in settings.components]
        scores, tables = iter(attribute(pairs, sum(groups, []))), []
        for group in groups:
            units = top_units([next(scores) for _ in group], max(settings.tops))
            sites = [group[site] for site in units["site"]]
            tables.append(
                units.assign(
                    component=group[0].component,
                    layer=[s.layer for s in sites],
                    region=[s.region for s in sites],
                )
            )
        result["units"] = pd.concat(tables)
    return result


def test_directions(model: Model, protocol: Protocol, deal: int, fitted: Result, **learned: Result) -> Result:
    """On real words, or on one seed's words in each condition."""
    pairs = protocol.pairs(model, "test", protocol.settings.test_items, deal, by_condition(learned))
    return {"odds_by_item": protocol.odds(pairs, list(learned) or ["real"], *protocol.methods(model, fitted))}


def compare_components(model: Model, protocol: Protocol, fitted: Result, **learned: Result) -> Result:
    """Attribution patching with each number of units of each component."""
    if "units" not in fitted:
        return {}
    settings = protocol.settings
    pairs = protocol.pairs(model, "test", min(settings.test_items, COMPONENT_ITEMS), 0, by_condition(learned))
    keys = list(product(settings.components, settings.tops))
    circuits = [protocol.circuit(model, fitted, *key) for key in keys]
    table = pd.DataFrame(keys, columns=["component", "top"])
    return {"attribution_by_item": protocol.odds(pairs, list(learned) or ["real"], table, circuits)}


def settings_for(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k in (*method_named(method).settings, "seed")}
