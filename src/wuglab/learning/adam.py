"""Training with Adam and early stopping. A run is one seed at one learning rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wuglab import progress
from wuglab.learning.evidence import Evidence
from wuglab.learning.loss import Loss
from wuglab.learning.recipe import good_rates

_BETA, _EPSILON = 0.9, 1e-8  # Adam, with no momentum


@dataclass(frozen=True)
class Trained:
    """`rows` are each run's vectors at its best epoch. `history` has a row for each run and epoch."""

    rows: Tensor
    history: pd.DataFrame


def _weights(taught: Evidence, batches: Sequence[np.ndarray]) -> np.ndarray:
    """`[runs, texts]`, for the mean loss of each run's batch. A sentence's loss is the mean over its
    tokens."""
    texts = taught.exposures.texts
    shares = np.stack([np.bincount(batch, minlength=len(texts)) / len(batch) for batch in batches])
    return shares / [len(text.own) for text in texts] if taught.whole else shares


def train(
    taught: Evidence,
    held_out: Evidence | None,
    runs: Sequence[tuple[int, float]],
    shuffled: bool = False,
) -> Trained:
    """Train each (seed, learning rate). Without held-out exposures, the last of all the epochs is kept."""
    space, recipe, seeds = taught.space, taught.space.recipe, [seed for seed, _ in runs]
    rates = torch.tensor([rate for _, rate in runs], dtype=torch.float64)[:, None, None]
    rows = space.start(seeds)
    best, squares = rows.clone(), torch.zeros_like(rows)
    orders = [np.random.default_rng([seed, 2]) for seed in seeds]
    sets = [taught.exposures.training_set(seed, recipe, shuffled) for seed in seeds]
    with_all = recipe.model_copy(update={"exposures": "all"})
    judged = [(held_out or taught).exposures.training_set(seed, with_all, shuffled) for seed in seeds]
    objective, widest = Loss(taught, sets), max(1, recipe.batch * len(space.names))
    lowest, best_epoch = np.full(len(runs), np.inf), np.zeros(len(runs), dtype=np.int64)
    going, step, records = np.arange(len(runs)), 0, []
    with progress.task("Learning", recipe.epochs) as advance:
        for epoch in range(1, recipe.epochs + 1):
            batches = [taught.exposures.epoch(sets[run], recipe, orders[run]) for run in going]
            now, moment, losses = rows[going], squares[going], []
            for batch in zip(*batches):
                loss, gradient = objective(now, going, _weights(taught, batch), widest)
                step += 1
                moment = _BETA * moment + (1 - _BETA) * gradient**2
                now = now - rates[going] * gradient / ((moment / (1 - _BETA**step)).sqrt() + _EPSILON)
                now = space.rescaled(now) if recipe.reset_length else now
                losses.append(loss.numpy())
            rows[going], squares[going] = now, moment
            scores = (
                getattr(held_out, recipe.stopping)(now, [judged[run] for run in going])
                if held_out
                else np.full(len(going), np.nan)
            )
            better = going[scores < lowest[going] - recipe.tolerance] if held_out else going
            best[better], best_epoch[better] = rows[better], epoch
            lowest[better] = scores[np.isin(going, better)]
            records += [
                (run, *runs[run], epoch, *values)
                for run, *values in zip(going.tolist(), np.mean(losses, 0), scores)
            ]
            going = going[epoch - best_epoch[going] < recipe.patience]
            advance(1)
            if not len(going):
                break
    history = pd.DataFrame(sorted(records), columns=["run", "seed", "rate", "epoch", "loss", "development"])
    history["kept"] = history["epoch"] == best_epoch[history["run"]]
    history["converged"] = ~history.pop("run").isin(going)
    return Trained(best, history)


def sweep(taught: Evidence, held_out: Evidence) -> pd.DataFrame:
    """For each learning rate and seed, the mean loss and criterion from the kept epoch on.

    The kept epoch alone would favour a rate so high that training is erratic, and now and then lucky.
    """
    recipe = taught.space.recipe
    runs = [(seed, rate) for rate in recipe.rates for seed in range(recipe.sweep_seeds)]
    history = train(taught, held_out, runs).history
    settled = history[history.groupby(["rate", "seed"])["kept"].cummax()].groupby(
        ["rate", "seed"], as_index=False
    )
    return settled.agg(epoch=("epoch", "first"), loss=("loss", "mean"), development=("development", "mean"))


def best_rate(swept: pd.DataFrame) -> float:
    """The lowest learning rate that does as well as any, since it moves the words least."""
    return good_rates(swept)[0]
