"""Computing jobs in this process, with one model in memory at a time."""

import gc
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import torch

from wuglab import progress
from wuglab.engine.loading import load
from wuglab.engine.model import Model
from wuglab.engine.modes import exact
from wuglab.engine.recovery import shrink
from wuglab.errors import WuglabError
from wuglab.models.devices import choose_device, choose_dtype, place
from wuglab.models.families import kind_of
from wuglab.models.identity import locate, revision_of, split_revision
from wuglab.models.loading import empty_network
from wuglab.store.results import read_result, write_result
from wuglab.store.runs import RunFolder
from wuglab.study.jobs import Job, Subject, batches
from wuglab.study.spec import Study


def describe(study: Study, name: str, on_cluster: bool = False) -> Subject:
    """A model as it will be run, here or on a cluster's nodes."""
    location = locate(name)
    empty = empty_network(location)
    if kind_of(empty.config) == "seq2seq":
        raise WuglabError(f"{name} is an encoder-decoder, which no study can use. Choose another --model.")
    if on_cluster and study.dtype == "auto":
        dtype = "bfloat16" if study.slurm.gpus else "float32"
    else:
        dtype = study.dtype if on_cluster else choose_dtype(study.dtype, choose_device(study.device))
    layers = empty.config.get_text_config().num_hidden_layers
    return Subject(
        name,
        revision_of(location),
        dtype,
        kind_of(empty.config),
        layers,
        empty.num_parameters(),
        study.image_splitting,
    )


def require_room(study: Study, subject: Subject) -> None:
    place(subject.name, subject.parameters, subject.dtype, choose_device(study.device))


def _load(study: Study, subject: Subject) -> Model:
    """The very weights that the jobs' identities stand for."""
    name = split_revision(subject.name)[0]
    commit, adapted, _ = subject.revision.partition("+")
    pinned = None if Path(name).is_dir() else commit
    if (adapted or not pinned) and revision_of(locate(name, pinned)) != subject.revision:
        raise WuglabError(f"The files of {name} changed during the run. Give the command again.")
    model = load(
        name,
        revision=pinned,
        device=study.device,
        dtype=subject.dtype,
        image_splitting=subject.image_splitting,
    )
    model.name = subject.name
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
        write_result(folder.job(job.identity), result)


@exact
def compute(study: Study, jobs: Sequence[Job], folder: RunFolder) -> None:
    """Compute those of the jobs that have no result yet."""
    missing = [job for job in jobs if not folder.has_result(job.identity)]
    for subject, mine in groupby(batches(missing), key=lambda batch: batch[0].subject):
        progress.say(f"Loading {subject.name} in {subject.dtype}")
        model = _load(study, subject)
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
