"""`fit`: finding a direction at a site, by any method."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Literal, overload

from wuglab.engine.modes import exact
from wuglab.errors import WuglabError, require_whole_number
from wuglab.interventions.counterfactuals import Counterfactuals
from wuglab.interventions.edits import sites_of
from wuglab.interventions.methods import METHODS, FitSettings, method_named
from wuglab.store.values import Direction, Site


@overload
def fit(  # type: ignore[overload-overlap]
    pairs: Counterfactuals,
    site: Site,
    method: Literal["atp"],
    *,
    top: int = 128,
    seed: int = 0,
) -> list[Direction]: ...
@overload
def fit(
    pairs: Counterfactuals,
    site: Site,
    method: str = "das",
    *,
    rank: int = 1,
    steps: int = 100,
    batch: int = 4,
    rate: float = 5e-3,
    c: float = 1.0,
    top: int = 128,
    seed: int = 0,
) -> Direction: ...
@overload
def fit(
    pairs: Counterfactuals,
    site: Sequence[Site],
    method: str = "das",
    *,
    rank: int = 1,
    steps: int = 100,
    batch: int = 4,
    rate: float = 5e-3,
    c: float = 1.0,
    top: int = 128,
    seed: int = 0,
) -> list[Direction]: ...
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
) -> Direction | list[Direction]:
    """Find a direction at each site. A setting that the method does not take is refused.

    Args:
        pairs: What `counterfactuals` returned.
        site: One site, or a list of them, which share their passes.
        method: `das`, `diffmean`, `probe`, `lda`, `pca`, `kmeans`, `atp`, `whole`, `random`, or your own
            subclass of `Method` as `package:Name`.
        rank: For `das` and `random`: the subspace's dimensions.
        steps: For `das`: the number of Adam's steps.
        batch: For `das`: the examples in a step.
        rate: For `das`: the learning rate.
        c: For `probe`: the inverse strength of its penalty.
        top: For `atp`: how many units to take, over all the sites.
        seed: For all that is random.

    Returns:
        A direction for one site, or a list for a list. `atp`, like any `joint` method, always gives a list,
        to apply together.
    """
    chosen, settings = method_named(method), FitSettings(rank, steps, batch, rate, c, top, seed)
    for name, default in asdict(FitSettings()).items():
        if name not in (*chosen.settings, "seed") and getattr(settings, name) != default:
            takers = [repr(other) for other in METHODS.bundled if name in METHODS.find(other).settings]
            raise WuglabError(f"'{method}' has no {name} to choose. Use {' or '.join(takers)}.")
    for name in ("rank", "steps", "batch", "top"):
        require_whole_number(name, getattr(settings, name), 1)
    require_whole_number("seed", seed, 0)
    if not (rate > 0 and c > 0):
        raise WuglabError("rate and c must be above 0.")
    sites = [replace(each, layer=pairs.model.layer(each.layer)) for each in sites_of(site)]
    found = chosen.directions(pairs, sites, settings)
    return found[0] if isinstance(site, Site) and not chosen.joint else found
