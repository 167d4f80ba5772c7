"""`fit`: finding a direction at a site, by any method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wuglab.errors import WuglabError, require_choice
from wuglab.interventions.attribution import attribute, circuit, top_units
from wuglab.interventions.counterfactuals import Counterfactuals
from wuglab.interventions.das import das
from wuglab.probing.directions import FITTERS, fit_direction, random_basis
from wuglab.store.values import Direction, Site

METHODS = ("das", *FITTERS, "atp", "whole", "random")


def _oriented(direction: Direction, basis: np.ndarray, x: np.ndarray, y: np.ndarray) -> Direction:
    """Pointing to the second class. A random direction keeps its chance sign, and takes the full distance
    between the class means as its gap, so that it pushes as hard as they do."""
    distance = 0.0
    if len(basis) == 1 and y.any() and not y.all():
        between = x[y].mean(0) - x[~y].mean(0)
        distance = float(np.linalg.norm(between) if direction.method == "random" else between @ basis[0])
    return replace(direction, basis=basis if distance >= 0 else -basis, gap=abs(distance))


def fit(
    pairs: Counterfactuals,
    site: Site | Sequence[Site],
    method: str = "das",
    *,
    rank: int = 1,
    steps: int = 100,
    batch: int = 4,
    rate: float = 5e-3,
    c: float = 1.0,
    top: int = 128,
    seed: int = 0,
) -> Any:
    """A direction for a site, or a list of them for a list of sites.

    `das` takes `rank`, `steps`, `batch` and `rate`; `random` takes `rank`; and `probe` takes `c`, the inverse
    strength of its penalty. `atp` always gives a list, to apply together: the `top` units over all the sites.
    """
    require_choice("method", method, METHODS)
    if rank != 1 and method not in ("das", "random"):
        raise WuglabError(f"'{method}' has no rank to choose. Use 'das' or 'random'.")
    if min(steps, batch, top) < 1:
        raise WuglabError("steps, batch and top must be at least 1.")
    model = pairs.model
    sites = [
        replace(each, layer=model.layer(each.layer)) for each in ([site] if isinstance(site, Site) else site)
    ]
    if method == "atp":
        return circuit(model, sites, top_units(attribute(pairs, sites), top))
    if method in FITTERS:
        pairs.is_second(0)  # refuses anything but two classes
    bases = das(pairs, sites, rank, steps, batch, rate, seed) if method == "das" else []
    found, fingerprint = [], model.fingerprint
    for index, (each, (x, y)) in enumerate(zip(sites, pairs.activations(sites))):
        direction = Direction(method, each, model.name, fingerprint, classes=pairs.classes)
        if method == "das":
            direction = _oriented(direction, bases[index], x, y)
        elif method == "random":
            direction = _oriented(direction, random_basis(rank, x.shape[1], seed, each.layer), x, y)
        elif method != "whole":
            direction = _oriented(direction, fit_direction(method, x, y, seed, c)[None], x, y)
        found.append(direction)
    return found[0] if isinstance(site, Site) else found
