"""Computing jobs in this process, with one model in memory at a time."""

import gc
from collections.abc import Sequence
from itertools import groupby

import torch

from wuglab import progress
from wuglab.engine.loading import load
from wuglab.engine.model import Model
from wuglab.engine.modes import exact
from wuglab.engine.recovery import shrink
from wuglab.errors import WuglabError
from wuglab.jobs import Job, ModelInfo, batches
from wuglab.store.results import read_result, write_result
from wuglab.store.runs import RunFolder
from wuglab.study.planning import pinned
from wuglab.study.spec import Study


def _load(info: ModelInfo, device: str) -> Model:
    name, revision = pinned(info)
    model = load(
        name, revision=revision, device=device, dtype=info.dtype, image_splitting=info.image_splitting
    )
    model.name = info.name
    return model


def _compute(model: Model, batch: Sequence[Job], folder: RunFolder) -> None:
    first = batch[0]
    given = {
        **first.settings,
        **{name: read_result(folder.job(job.identity)) for name, job in first.needs.items()},
    }
    if first.seed is not None:
        given["seeds"] = [job.seed for job in batch]
    while True:
        try:
            results = first.function(model, **given)
            break
        except (RuntimeError, MemoryError) as error:  # outside a forward pass, which shrinks by itself
            shrink(model, error, model.budget)
    for job, result in zip(batch, [results] if first.seed is None else results):
        if not isinstance(result, dict):
            raise WuglabError(f"The job {first.function.__name__} must give a dictionary of tables by name.")
        write_result(folder.job(job.identity), result)


@exact
def compute(study: Study, jobs: Sequence[Job], folder: RunFolder) -> None:
    """Compute the jobs. Whatever they need must be among them, or have its result already."""
    for info, mine in groupby(batches(jobs), key=lambda batch: batch[0].model):
        progress.say(f"Loading {info.name} in {info.dtype}")
        model = _load(info, study.setup.device)
        for function, some in groupby(mine, key=lambda batch: batch[0].function):
            stage, label = list(some), function.__name__.replace("_", " ").capitalize()
            progress.say(f"{label} ({sum(map(len, stage))} to do)")
            with progress.task(label, len(stage)) as advance:
                for batch in stage:
                    _compute(model, batch, folder)
                    advance(1)
        del model
        gc.collect()
        torch.cuda.empty_cache()
