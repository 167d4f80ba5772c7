"""`fit`: finding a direction at a site, by any method."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from wuglab.engine.modes import exact
from wuglab.errors import WuglabError, require_choice, require_whole_number
from wuglab.interventions.attribution import attribute, circuit, top_units
from wuglab.interventions.counterfactuals import Counterfactuals
from wuglab.interventions.das import das
from wuglab.interventions.edits import sites_of
from wuglab.probing.directions import FITTERS, fit_direction, random_basis
from wuglab.store.values import Direction, Site

METHODS = ("das", *FITTERS, "atp", "whole", "random")
_TAKEN_BY = {"rank": ["das", "random"], "c": ["probe"], "top": ["atp"]} | {
    name: ["das"] for name in ("steps", "batch", "rate")
}


def settings_for(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `fit`'s settings that a method takes."""
    return {name: value for name, value in settings.items() if method in _TAKEN_BY.get(name, METHODS)}


def _oriented(direction: Direction, basis: np.ndarray, x: np.ndarray, y: np.ndarray) -> Direction:
    """Pointing to the second class. A random direction keeps its chance sign, and takes the full distance
    between the class means as its gap, so that it pushes as hard as they do."""
    distance = 0.0
    if len(basis) == 1 and y.any() and not y.all():
        between = x[y].mean(0) - x[~y].mean(0)
        distance = float(np.linalg.norm(between) if direction.method == "random" else between @ basis[0])
    return replace(direction, basis=basis if distance >= 0 else -basis, gap=abs(distance))


@exact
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
    A setting that the method does not take is refused.
    """
    require_choice("method", method, METHODS)
    given = {"rank": rank, "steps": steps, "batch": batch, "rate": rate, "c": c, "top": top}
    for name, value in given.items():
        if name not in settings_for(method, given) and value != signature(fit).parameters[name].default:
            raise WuglabError(
                f"'{method}' has no {name} to choose. Use {' or '.join(map(repr, _TAKEN_BY[name]))}."
            )
    for name in ("rank", "steps", "batch", "top"):
        require_whole_number(name, given[name], 1)
    require_whole_number("seed", seed, 0)
    if not (rate > 0 and c > 0):
        raise WuglabError("rate and c must be above 0.")
    model = pairs.model
    sites = [replace(each, layer=model.layer(each.layer)) for each in sites_of(site)]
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
