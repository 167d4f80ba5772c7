"""Distributed alignment search: the subspace whose interchange best makes the base say the source's label."""

from collections.abc import Sequence

import numpy as np
import torch

from wuglab import progress
from wuglab.engine.trace import Request
from wuglab.interventions.counterfactuals import BASE, SOURCE, Counterfactuals
from wuglab.interventions.edits import onto
from wuglab.interventions.traced import traced_tokens
from wuglab.probing.directions import random_basis
from wuglab.store.values import Site

# A step of Adam turns a basis of this length as far as it turns torch's orthogonal parametrisation, so
# published learning rates carry over.
_LENGTH = 0.5


def batches(examples: int, steps: int, size: int, seed: int) -> np.ndarray:
    """`[steps, size]`: the examples in a random order, as often as needed."""
    return np.resize(np.random.default_rng(seed).permutation(examples), (steps, size))


def warmed_up(step: int, steps: int) -> float:
    """The share of the learning rate at a step: a tenth of warm-up, then linear decay."""
    warm = steps // 10
    return step / warm if step < warm else (steps - step) / (steps - warm)


def _orthonormal(raw: torch.Tensor) -> torch.Tensor:
    return raw / raw.norm() if len(raw) == 1 else torch.linalg.qr(raw.T).Q.T


@torch.enable_grad()
def das(
    pairs: Counterfactuals, sites: Sequence[Site], rank: int, steps: int, batch: int, rate: float, seed: int
) -> list[np.ndarray]:
    """A basis for each site. Sites are trained in the same passes, each as if alone."""
    order = batches(len(pairs), steps, batch, seed)
    if order.size < len(pairs) // 2:
        pairs, order = pairs.select(order.flatten()), np.arange(order.size).reshape(order.shape)
    model, traced = pairs.model, pairs.traced(sites)
    starts = [_LENGTH * random_basis(rank, traced.width(site), seed) for site in sites]
    raws = [torch.tensor(start, requires_grad=True) for start in starts]

    # Small batches leave the processor waiting for the weights, so many sites share each pass.
    first = pairs.items[pairs.texts[0, BASE, BASE]]
    recomputed = traced_tokens(pairs.reader, first)
    if model.tree:
        recomputed = sum(first.tokens.start - min(first.places(site), default=0) for site in sites) // len(
            sites
        )
    size = max(1, model.gradient_budget // (batch * max(recomputed, 1)))
    with progress.task("DAS", len(sites) * steps) as advance:
        for start in range(0, len(sites), size):
            together = range(len(sites))[start : start + size]
            trained = [raws[index] for index in together]
            optimiser = torch.optim.Adam(trained)
            for step, examples in enumerate(order):
                bases, sources = (pairs.texts[examples, side, SOURCE].tolist() for side in (BASE, SOURCE))
                requests: list[Request] = []
                edits = []
                for index in together:
                    mine = range(len(requests), len(requests) + batch)
                    requests += [Request(text, branch, 0, -1 / batch) for text, branch in zip(bases, mine)]
                    edits.append(
                        traced.interchange(
                            sites[index], mine, bases, sources, onto(_orthonormal(raws[index]))
                        )
                    )
                loss = traced.trace.totals(requests, edits)[0]
                if loss.requires_grad:  # not if the region is empty in all of this batch
                    for raw, gradient in zip(trained, torch.autograd.grad(loss, trained, allow_unused=True)):
                        raw.grad = gradient
                    optimiser.param_groups[0]["lr"] = rate * warmed_up(step, steps)
                    optimiser.step()
                advance(len(together))
    return [_orthonormal(raw.detach()).numpy() for raw in raws]
