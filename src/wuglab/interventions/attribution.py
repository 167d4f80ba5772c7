"""Attribution patching: a first-order estimate of each unit's effect, from one backward pass."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from wuglab.engine.model import Model
from wuglab.engine.modes import exact
from wuglab.interventions.counterfactuals import BASE, SOURCE, Counterfactuals
from wuglab.interventions.edits import scaled, sites_of
from wuglab.interventions.effects import margin_requests
from wuglab.interventions.traced import traced_tokens
from wuglab.store.values import Direction, Site


@exact
@torch.enable_grad()
def attribute(pairs: Counterfactuals, sites: Site | Sequence[Site]) -> list[np.ndarray]:
    """Estimate each unit's effect by attribution patching.

    A unit's score is the mean of (source - base) times the gradient of the preference for the source's label.
    That is the derivative of the odds with respect to how much of the unit is interchanged.

    Args:
        pairs: What `counterfactuals` returned.
        sites: One site or several.

    Returns:
        For each site, the scores of its units, `[width]`.
    """
    sites = sites_of(sites)
    longest = max(traced_tokens(pairs.reader, item) for item in pairs.items)
    step = max(1, pairs.model.gradient_budget // (2 * longest))
    sums: list[torch.Tensor] = []
    for start in range(0, len(pairs), step):
        part = pairs if step >= len(pairs) else pairs.select(slice(start, start + step))
        traced = part.traced(sites)
        bases, sources = (part.texts[:, side].flatten().tolist() for side in (BASE, SOURCE))
        amounts = [torch.zeros(traced.width(site), requires_grad=True) for site in sites]
        edits = [
            traced.interchange(site, range(len(bases)), bases, sources, scaled(a))
            for site, a in zip(sites, amounts)
        ]
        # Adding nothing keeps the gradient defined, as 0, where a region is empty in all of this part.
        total = traced.trace.totals(margin_requests(part), edits).sum() + 0 * sum(a.sum() for a in amounts)
        gradients = torch.autograd.grad(total, amounts)
        sums = [a + b for a, b in zip(sums, gradients)] if sums else list(gradients)
    return [(total / len(pairs)).numpy() for total in sums]


def top_units(scores: Sequence[np.ndarray], top: int) -> pd.DataFrame:
    """The units with the highest signed scores, best first: each one's `site` (an index), `unit` and
    `score`."""
    sites = np.repeat(np.arange(len(scores)), [len(each) for each in scores])
    units, flat = np.concatenate([np.arange(len(each)) for each in scores]), np.concatenate(scores)
    best = np.argsort(-flat, kind="stable")[:top]
    return pd.DataFrame({"site": sites[best], "unit": units[best], "score": flat[best]})


def circuit(model: Model, sites: Sequence[Site], units: pd.DataFrame) -> list[Direction]:
    """Chosen units as directions, to be applied together."""
    fingerprint = model.fingerprint
    return [
        Direction("atp", sites[site], model.name, fingerprint, units=chosen["unit"].to_numpy())
        for site, chosen in units.groupby("site")
    ]
