"""The causal effect of an intervention, as a log odds-ratio for each example."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wuglab.engine.modes import exact
from wuglab.engine.trace import Request
from wuglab.errors import WuglabError
from wuglab.interventions.counterfactuals import BASE, SOURCE, Counterfactuals
from wuglab.interventions.edits import Intervention, accepted_sites, averaged, directions_of, projection
from wuglab.scoring.arguments import Directions
from wuglab.store.values import Direction

_REQUESTS = 8192


def margin_requests(pairs: Counterfactuals, first: int = 0) -> list[Request]:
    """How much each base prefers the source's label to its own. Branches and outputs count from `first`."""
    return [
        Request(text, first + example, first + example, weight)
        for example, texts in enumerate(pairs.texts[:, BASE].tolist())
        for text, weight in zip(texts, (-1, 1))
    ]


def _signs(pairs: Counterfactuals, direction: Direction) -> np.ndarray:
    """A push goes towards the source's class."""
    second = pairs.is_second(SOURCE)
    if direction.classes and set(direction.classes) != set(pairs.classes):
        raise WuglabError(
            f"The direction separates {direction.classes}, but these pairs have {pairs.classes}. Name them "
            "alike."
        )
    turned = bool(direction.classes) and direction.classes != pairs.classes
    return np.repeat(np.where(second != turned, 1, -1), 2)


def _edited(
    pairs: Counterfactuals, batch: Sequence[Intervention], centres: dict[Direction, Tensor]
) -> np.ndarray:
    traced = pairs.traced([direction.site for each in batch for direction in each.directions])
    bases, sources = (pairs.texts[:, side].flatten().tolist() for side in (BASE, SOURCE))
    requests: list[Request] = []
    edits = []
    for number, intervention in enumerate(batch):
        mine = range(len(requests), len(requests) + len(bases))
        requests += margin_requests(pairs, number * len(pairs))
        for direction in intervention.directions:
            if intervention.how == "interchange":
                edits.append(traced.interchange(direction.site, mine, bases, sources, projection(direction)))
            else:
                signs = _signs(pairs, direction).tolist() if intervention.how == "add" else [1] * len(bases)
                edits.append(traced.alter(intervention, direction, mine, bases, signs, centres))
    return traced.trace.totals(requests, edits).numpy().reshape(len(batch), -1)


@torch.no_grad()
def effects(pairs: Counterfactuals, interventions: Sequence[Intervention]) -> tuple[np.ndarray, np.ndarray]:
    """Each base's preference for the source's label: `[examples]` unedited, and `[interventions,
    examples]`."""
    sites = accepted_sites(pairs.model, interventions)
    centres = {
        d: torch.cat(
            [part.traced(sites).values(d.site, part.texts[:, BASE, BASE])[0] for part in pairs.parts(sites)]
        ).mean(0)
        for d in averaged(interventions)
    }

    before, after = [], []
    for part in pairs.parts(sites):
        before.append(part.traced(sites).trace.totals(margin_requests(part)).numpy())
        step = max(1, _REQUESTS // len(part))
        some = [
            _edited(part, interventions[i : i + step], centres) for i in range(0, len(interventions), step)
        ]
        after.append(np.concatenate(some) if some else np.empty((0, len(part))))
    return np.concatenate(before), np.concatenate(after, axis=1)


@exact
def intervene(
    pairs: Counterfactuals,
    direction: Directions,
    how: str = "interchange",
    strength: float | None = None,
    *,
    control: Counterfactuals | None = None,
    control_direction: Directions | None = None,
) -> pd.DataFrame:
    """Edit each base, and measure how far its preference moves to the source's label.

    Args:
        pairs: What `counterfactuals` returned.
        direction: What `fit` returned or its file, or a list of them to apply together.
        how: `interchange`, `add`, `ablate` or `mean`.
        strength: For `add`: the multiple of the direction. By default, its `gap`.
        control: The same pairs under arbitrary labels.
        control_direction: The direction for the control. A method that is trained on the labels, as `das` is,
            needs one.

    Returns:
        The columns of `pairs.table`; the log odds of the source's label `before` and `after` the edit; their
        difference, `odds`; and `flipped`, whose mean is the interchange accuracy. With a control,
        `selectivity` is the odds less the control's.
    """
    if control is None and control_direction is not None:
        raise WuglabError("A control_direction is applied to the control= pairs. Give them too.")
    if control is not None and len(control) != len(pairs):
        raise WuglabError("The control must be the same pairs with other labels.")
    directions = directions_of(direction)
    before, (after,) = effects(pairs, [Intervention(directions, how, strength)])
    result = pairs.table.assign(before=before, after=after, odds=after - before, flipped=after > 0)
    if control is not None:
        result["selectivity"] = (
            result["odds"] - intervene(control, control_direction or directions, how, strength)["odds"]
        )
    return result
