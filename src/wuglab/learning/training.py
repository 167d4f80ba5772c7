"""Training many seeds in one batch, each exactly as if it were alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from wuglab import progress
from wuglab.learning import adam
from wuglab.learning.adam import Trained
from wuglab.learning.evidence import Evidence
from wuglab.learning.exposures import TrainingSet
from wuglab.learning.lbfgs import minimise
from wuglab.learning.loss import Loss


def _held_out_errors(
    taught: Evidence, held_out: Evidence | None, rows: torch.Tensor, sets: Sequence[TrainingSet]
) -> np.ndarray:
    """On the development exposures, or else on those that a seed did not draw. Missing if there are none."""
    judge = held_out or taught
    none = np.zeros(len(judge.exposures.texts), dtype=np.int64)
    units = taught.exposures.unit
    judged = [
        TrainingSet(none == 0 if held_out else ~np.isin(units, units[own.taught]), none) for own in sets
    ]
    if judge.exposures.levels == 1 or not any(own.taught.any() for own in judged):
        return np.full(len(sets), np.nan)
    return np.where([own.taught.any() for own in judged], judge.mistakes(rows, judged), np.nan)


def _most_probable(
    taught: Evidence, held_out: Evidence | None, seeds: Sequence[int], shuffled: bool
) -> Trained:
    """Minimise the loss plus a Gaussian prior, which has the vocabulary's covariance and is centred on the
    seed's start. In the coordinates in which that prior is a unit sphere, few steps are needed."""
    space, recipe = taught.space, taught.space.recipe
    sets = [taught.exposures.training_set(seed, recipe, shuffled) for seed in seeds]
    loss, starts, scale = Loss(taught, sets), space.start(seeds), recipe.prior * space.spread
    weights = np.stack([own.taught for own in sets]).astype(float)

    def rows_at(runs: np.ndarray, points: np.ndarray) -> torch.Tensor:
        return starts[runs] + torch.from_numpy(points).view(len(runs), *starts.shape[1:]) @ scale

    def evaluate(runs: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, gradient = loss(rows_at(runs, points), runs, weights[runs])
        advance(1)
        return losses.numpy() + (points**2).sum(1) / 2, (gradient @ scale).flatten(1).numpy() + points

    with progress.task("Learning", recipe.epochs) as advance:
        found = minimise(
            evaluate,
            np.zeros((len(seeds), starts[0].numel())),
            recipe.tolerance * weights.sum(1),
            recipe.epochs,
        )
    rows = rows_at(np.arange(len(seeds)), np.stack([each.point for each in found]))
    errors = np.full(len(seeds), np.nan) if shuffled else _held_out_errors(taught, held_out, rows, sets)
    records = [
        (seed, np.nan, epoch, value / count, error if last else np.nan, last, each.converged)
        for seed, each, count, error in zip(seeds, found, weights.sum(1), errors)
        for epoch, value in enumerate(each.values, 1)
        for last in [epoch == len(each.values)]
    ]
    columns = ["seed", "rate", "epoch", "loss", "development", "kept", "converged"]
    return Trained(rows, pd.DataFrame(records, columns=columns))


def train(
    taught: Evidence,
    held_out: Evidence | None,
    seeds: Sequence[int],
    shuffled: bool = False,
    rate: float | None = None,
) -> Trained:
    """Train by the recipe of the evidence's space. `rate` is for Adam, if that recipe leaves it open."""
    recipe = taught.space.recipe
    if recipe.optimiser == "lbfgs":
        trained = _most_probable(taught, held_out, seeds, shuffled)
    else:
        rate = recipe.rate or rate
        assert rate
        trained = adam.train(taught, held_out, [(seed, rate) for seed in seeds], shuffled)
    # The last digits depend on the size of the batch, and a resumed run should give the same table.
    return Trained(trained.rows, trained.history.round({"loss": 8, "development": 8}))
