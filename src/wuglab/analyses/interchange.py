"""The one path from a contrast's items to the effect of editing them: pair, fit, intervene."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.interventions.counterfactuals import Counterfactuals, counterfactuals
from wuglab.interventions.edits import Intervention
from wuglab.interventions.effects import effects
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.sources.items import ItemSet, before_target, from_slot, item_keys, roles_of
from wuglab.store.values import Direction, Site, Words

_CLASS = "<class>"


def pairs_of(model: Model, items: ItemSet, words: Words | None = None) -> Counterfactuals:
    """Each item's two rows, each as the other's source. New words must be those of the two levels."""
    roles = roles_of(items)
    table = items.texts.assign(**{_CLASS: items.conditions[roles.factor]})
    return counterfactuals(
        model,
        table[::2],
        table[1::2],
        before_target(items),
        label=roles.target,
        condition=_CLASS,
        following=[] if model.causal else list(items.texts)[len(before_target(items)) + 1 :],
        separator=items.separator,
        chat=items.chat,
        words=words,
    )


def map_sites(items: ItemSet, layers: Iterable[int]) -> list[Site]:
    """Each layer at each region that can know the feature and has words in both members of some pair."""
    filled = (items.texts[from_slot(items)].map(str.strip) != "").groupby(items.texts.index // 2).all().any()
    return [Site(layer, str(region)) for layer in layers for region in filled.index[filled]]


def map_keys(items: ItemSet, cells: Sequence[tuple[str, Site]]) -> pd.DataFrame:
    """The columns that describe each method and site of a map."""
    regions = list(items.texts)
    rows = [(method, site.layer, site.region, regions.index(site.region)) for method, site in cells]
    return pd.DataFrame(rows, columns=["method", "layer", "region", "region_number"])


def fit_methods(
    pairs: Counterfactuals, sites: Sequence[Site], methods: Sequence[str], settings: FitSettings
) -> dict[str, list[Direction]]:
    return {name: method_named(name).directions(pairs, sites, settings) for name in methods}


def odds_by_item(
    items: ItemSet,
    pairs: Counterfactuals,
    keys: pd.DataFrame,
    interventions: Sequence[Intervention],
    conditions: Sequence[str] = (),
    correct_only: bool = False,
) -> pd.DataFrame:
    """A row for each intervention, as `keys` describes it, and each item: the mean of its two directions.

    `conditions` name the variants of the new words. With `correct_only`, an item is left out unless the model
    gets it right in both levels.
    """
    before, after = effects(pairs, interventions)
    kept = right_in_both(before) if correct_only else np.ones(len(before), dtype=bool)
    examples = pairs.table[kept][::2]
    described = item_keys(items).iloc[examples["pair"]].reset_index(drop=True)
    if conditions:
        described.insert(0, "condition", np.array(conditions)[examples.get("seed", 0 * examples["pair"])])
    both = {
        "odds": after - before,
        "flipped": after > 0,
        "unedited_accuracy": np.broadcast_to(before < 0, after.shape),
    }
    return keys.merge(described, how="cross").assign(
        **{name: values[:, kept].reshape(-1, 2).mean(1) for name, values in both.items()}
    )


def right_in_both(before: np.ndarray) -> np.ndarray:
    """For each example, whether it and its reverse both prefer their own label."""
    return np.repeat((before.reshape(-1, 2) < 0).all(axis=1), 2)
