"""From a study and a model's name to jobs, without loading any weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from wuglab.analyses.base import Context
from wuglab.errors import WuglabError
from wuglab.jobs import Job, ModelInfo
from wuglab.models.devices import choose_device, choose_dtype, place
from wuglab.models.families import family_of, kind_of
from wuglab.models.identity import locate, revision_of, split_revision
from wuglab.models.loading import empty_network, load_readers
from wuglab.models.outline import Outline
from wuglab.store.values import Component
from wuglab.study.spec import Setup, Study


def describe(setup: Setup, name: str, on_cluster: bool = False) -> ModelInfo:
    """A model as it will be run, here or on a cluster's nodes."""
    location = locate(name)
    empty = empty_network(location)
    if kind_of(empty.config) == "seq2seq":
        raise WuglabError(f"{name} is an encoder-decoder, which no study can use. Choose another --model.")
    if on_cluster and setup.dtype == "auto":
        dtype = "bfloat16" if setup.slurm.gpus else "float32"
    else:
        dtype = setup.dtype if on_cluster else choose_dtype(setup.dtype, choose_device(setup.device))
    layers = empty.config.get_text_config().num_hidden_layers
    return ModelInfo(
        name,
        revision_of(location),
        dtype,
        kind_of(empty.config),
        layers,
        empty.num_parameters(),
        setup.image_splitting,
    )


def require_room(setup: Setup, model: ModelInfo) -> None:
    place(model.name, model.parameters, model.dtype, choose_device(setup.device))


def pinned(model: ModelInfo) -> tuple[str, str | None]:
    """The name and commit of the very files that the jobs' identities stand for."""
    name = split_revision(model.name)[0]
    commit, adapted, _ = model.revision.partition("+")
    revision = None if Path(name).is_dir() else commit
    if (adapted or not revision) and revision_of(locate(name, revision)) != model.revision:
        raise WuglabError(f"The files of {name} changed during the run. Give the command again.")
    return name, revision


def context_for(study: Study, model: ModelInfo) -> Context:
    location = locate(*pinned(model))
    empty = empty_network(location)
    tokens = Outline(model.name, empty, *load_readers(location, empty.config), model.image_splitting).tokens
    family, modules = family_of(empty.config), [name for name, _ in empty.named_modules()]
    inner = [
        part
        for part in get_args(Component)[1:]
        if any(m.endswith("." + getattr(family, part)) for m in modules)
    ]
    return Context(study.stimuli, study.analyses, model, tokens, ("residual", *inner))


def plan(contexts: Sequence[Context]) -> list[Job]:
    """Every analysis's jobs. One that two analyses ask for is there once."""
    jobs = (
        job
        for context in contexts
        for analysis in context.analyses.values()
        for job in analysis.jobs(context)
    )
    return list({(job.model.name, job.identity, str(job.labels)): job for job in jobs}.values())
