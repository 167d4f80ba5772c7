"""What an edit does to an activation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.model import Model, Point
from wuglab.errors import WuglabError, require_choice
from wuglab.stimuli.columns import names_of
from wuglab.store.values import Direction, Site, load_direction

HOWS = ("interchange", "add", "ablate", "mean")

Projection = Callable[[Tensor], Tensor]
"""Keeps the part of some vectors that an edit may change."""


@dataclass(frozen=True)
class Intervention:
    """Directions that are applied together.

    `interchange` takes their part of the activation from the source, `ablate` sets it to zero, `mean` sets it
    to its mean over the items, and `add` adds `strength` times the direction (by default, its `gap`).
    """

    directions: Sequence[Direction]
    how: str = "interchange"
    strength: float | None = None

    def __post_init__(self) -> None:
        require_choice("edit", self.how, HOWS)
        if self.strength is not None and self.how != "add":
            raise WuglabError(f"Only the edit 'add' has a strength, not '{self.how}'. Leave it out.")
        if self.how == "add" and any(d.basis is None or len(d.basis) != 1 for d in self.directions):
            raise WuglabError(
                "Only a direction of rank 1 can be added. Use another edit, or fit one of rank 1."
            )

    def push(self, direction: Direction) -> Tensor:
        assert direction.basis is not None
        return torch.tensor(direction.basis[0] * (direction.gap if self.strength is None else self.strength))


def sites_of(given: Any) -> list[Site]:
    """One site or several, as a list."""
    sites = names_of(given)
    if not sites or not all(isinstance(site, Site) for site in sites):
        raise WuglabError("Give a Site(layer, region), or a list of them.")
    return sites


def directions_of(given: Any) -> list[Direction]:
    """One direction or several, or their files, as a list."""
    directions = [load_direction(each) if isinstance(each, str | Path) else each for each in names_of(given)]
    if not directions or not all(isinstance(direction, Direction) for direction in directions):
        raise WuglabError("Give a direction that fit() returned, its file, or a list of them.")
    return directions


def accepted_sites(model: Model, interventions: Sequence[Intervention]) -> list[Site]:
    """The sites of all the directions. One that was fitted on another model is refused."""
    directions = [direction for each in interventions for direction in each.directions]
    for direction in {direction.fingerprint: direction for direction in directions}.values():
        model.accept(direction)
    return [direction.site for direction in directions]


def averaged(interventions: Sequence[Intervention]) -> list[Direction]:
    """The directions that are set to their mean, which must be found first."""
    return [direction for each in interventions if each.how == "mean" for direction in each.directions]


def point_of(model: Model, site: Site) -> Point:
    return model.layer(site.layer), site.component


def with_residuals(model: Model, sites: Sequence[Site]) -> set[Point]:
    """The points that a trace must keep for edits at these sites, and at any layer of the residual stream."""
    return {point_of(model, site) for site in sites} | {
        (layer, "residual") for layer in range(len(model.blocks))
    }


def columns_of(model: Model, site: Site, width: int) -> slice:
    """The part of the activation that a site covers: all of it, or one head."""
    if site.head is None:
        return slice(0, width)
    heads = model.network.config.get_text_config().num_attention_heads
    require_choice("head", site.head, range(heads))
    return slice(site.head * width // heads, (site.head + 1) * width // heads)


def onto(basis: Tensor) -> Projection:
    return lambda x: (x @ basis.to(x.device).T) @ basis.to(x.device)


def scaled(amounts: Tensor) -> Projection:
    return lambda x: x * amounts.to(x.device)


def projection(direction: Direction) -> Projection:
    if direction.basis is not None:
        return onto(torch.tensor(direction.basis))
    if direction.units is not None:
        units = torch.tensor(np.asarray(direction.units))
        return lambda x: x * x.new_zeros(x.shape[1]).index_fill(0, units.to(x.device), 1)
    return lambda x: x


def shifted(model: Model, site: Site, values: Tensor, shift: Callable[[slice], Tensor]) -> Tensor:
    """The activations with `shift` added to the site's columns."""
    columns = columns_of(model, site, values.shape[1])
    moved = shift(columns).to(values.device)
    return values + torch.nn.functional.pad(moved, (columns.start, values.shape[1] - columns.stop))


def towards(model: Model, site: Site, values: Tensor, goal: Tensor, project: Projection) -> Tensor:
    """The activations with their projected part replaced by the goal's."""
    return shifted(
        model, site, values, lambda columns: project((goal.to(values.device) - values)[:, columns])
    )
