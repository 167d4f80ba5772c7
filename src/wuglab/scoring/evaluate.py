"""Scoring some tables with some models, one model in memory at a time. All that can be refused is refused
before any of them runs, and a long call that writes a file can resume."""

import gc
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch

from wuglab import progress
from wuglab.engine.loading import load
from wuglab.errors import WuglabError
from wuglab.models.families import kind_of
from wuglab.models.identity import locate
from wuglab.models.loading import empty_network
from wuglab.scoring.arguments import ModelLike, Models
from wuglab.scoring.items import Items
from wuglab.scoring.reader import Reader
from wuglab.scoring.results import beside, labelled
from wuglab.scoring.shards import ShardStore, shard_store, shard_tokens
from wuglab.stimuli.added import shortened
from wuglab.store.scratch import Scratch, scratch_beside
from wuglab.store.tables import check_destination, check_fits, write_table


class Task(Protocol):
    """One table under one model."""

    items: Items

    def survey(self) -> np.ndarray:
        """Check every item without running the model, and count the rows that each of the table's becomes."""

    def run(self, store: ShardStore | None = None) -> pd.DataFrame:
        """The values, with their `key_columns`. Shards that are in the `store` are not computed again."""


Plan = Callable[[Reader], Sequence[Task]]
"""Gives a task for each of the tables."""


def _by_label(models: Any) -> dict[str, Any]:
    """Several models by the names that the result gives them. A single one has the name ''."""
    if isinstance(models, Mapping):
        return {str(label): model for label, model in models.items()}
    if not isinstance(models, list | tuple):
        return {"": models}
    found, seen = {}, Counter[str]()
    for given in models:
        model = given if isinstance(given, str | Path) else load(given)
        name = str(model) if isinstance(model, str | Path) else model.name
        seen[name] += 1
        if seen[name] > 1 and isinstance(model, str | Path):
            raise WuglabError(f"The model {name} is given twice. Give it once.")
        found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = model
    return found


def _kind(model: Any) -> str:
    if isinstance(model, str | Path):
        return kind_of(empty_network(locate(str(model))).config)
    return load(model).kind


def _counts(tasks: Sequence[Task]) -> np.ndarray:
    return np.concatenate([task.survey() for task in tasks])


def _is_short(reader: Reader) -> bool:
    """Whether all that has been surveyed is no more work than one shard."""
    return reader.surveyed_tokens <= shard_tokens(reader.model)


def _scored(tasks: Sequence[Task], label: str, scratch: Scratch | None) -> pd.DataFrame:
    """The values for all the tables, with their rows numbered through them."""
    model, parts, offset = tasks[0].items.reader.model, [], 0
    if label:
        progress.say(f"Scoring with {label}")
    if model.kind == "masked":
        progress.say(f"{model.name} is a masked model, so its scores are pseudo-log-likelihoods.")
    store = shard_store(scratch, tasks[0].items.reader) if scratch else None
    for task in tasks:
        found = labelled(task.items, task.run(store), label)
        parts.append(found.assign(row=found["row"] + offset))
        offset += len(task.items.columns)
    return pd.concat(parts, ignore_index=True)


def evaluate(
    models: Models,
    table: pd.DataFrame,
    plan: Plan,
    sources: Sequence[str],
    reader_for: Callable[[ModelLike, Collection[str]], Reader],
    out: str | Path | None,
) -> pd.DataFrame:
    """The `table`, which is the plan's tables one below another, with the values that each model gives.

    `sources` are the files that the tables came from. `reader_for` takes a model, and the kinds of all.
    """
    by_label = _by_label(models)
    if not by_label:
        raise WuglabError("Give at least one model.")
    if out is not None:
        check_destination(Path(out), sources)
        check_fits(table, Path(out), shortening=True)
    (first, model), *others = by_label.items()
    kinds = {_kind(each) for each in by_label.values()} if others else set()

    def tasks_for(model: Any) -> Sequence[Task]:
        if others:  # the model before is freed first
            gc.collect()
            torch.cuda.empty_cache()
        return plan(reader_for(model, kinds))

    counts = []
    for label, other in others:
        progress.say(f"Checking {label}")
        counts.append(_counts(tasks_for(other)))
    tasks = tasks_for(model)
    counts.append(_counts(tasks))
    table = shortened(table, np.max(counts, axis=0))
    if out is not None:
        rows = int(np.sum(counts)) * tasks[0].items.reader.variants
        check_fits(table, out, rows=rows, longest=max(task.items.longest for task in tasks))
    with scratch_beside(out) as scratch:
        if not others and _is_short(tasks[0].items.reader):
            scratch = None
        parts = [_scored(tasks, first, scratch)]
        del tasks
        parts += [_scored(tasks_for(other), label, scratch) for label, other in others]
        result = beside(table, pd.concat(parts, ignore_index=True))
        if out is not None:
            write_table(result, out)
    return result
