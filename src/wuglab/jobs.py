"""Jobs. A job's function is given only what its identity covers, so equal identities mean equal results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wuglab.store.digests import digest


@dataclass(frozen=True)
class ModelInfo:
    """A model under study, as far as is known without its weights."""

    name: str
    revision: str
    dtype: str
    kind: str
    layers: int
    parameters: int
    image_splitting: bool


@dataclass(frozen=True)
class Cost:
    """Roughly what a job computes: tokens through the whole model, training steps, and images."""

    tokens: float = 0
    steps: float = 0
    images: float = 0


@dataclass(frozen=True, eq=False)
class Job:
    """`function(model, **settings, **results of needs)`. `labels` are added as columns to its tables, and
    `version` names the analysis that it belongs to and that analysis's version.

    Jobs that differ only in `seed` are computed in one batch: their function also takes `seeds`, and
    returns a result for each.
    """

    function: Callable[..., Any]
    model: ModelInfo
    version: str
    settings: Mapping[str, Any]
    needs: Mapping[str, "Job"] = field(default_factory=dict)
    seed: int | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    cost: Cost = Cost()

    @cached_property
    def batch(self) -> str:
        needs = [(name, job.identity) for name, job in self.needs.items()]
        model = (self.model.revision, self.model.dtype, self.model.image_splitting)
        return f"{self.function.__name__}-{digest([self.version, model, self.settings, needs])}"

    @property
    def identity(self) -> str:
        return self.batch if self.seed is None else f"{self.batch}-{self.seed}"

    @cached_property
    def wave(self) -> int:
        """Jobs of one wave need only those of earlier waves."""
        return max((job.wave + 1 for job in self.needs.values()), default=0)


def with_needs(jobs: Iterable[Job]) -> list[Job]:
    """The jobs and all that they need, each identity once, and none before what it needs."""
    found: dict[str, Job] = {}

    def add(job: Job) -> None:
        if job.identity not in found:
            for need in job.needs.values():
                add(need)
            found[job.identity] = job

    for job in jobs:
        add(job)
    return list(found.values())


def batches(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Jobs that run together: a model at a time, then a wave, then a function."""
    groups: dict[str, list[Job]] = {}
    models = list(dict.fromkeys(job.model for job in jobs))
    functions = list(dict.fromkeys(job.function for job in jobs))
    for job in sorted(jobs, key=lambda j: (models.index(j.model), j.wave, functions.index(j.function))):
        groups.setdefault(job.batch, []).append(job)
    yield from groups.values()
