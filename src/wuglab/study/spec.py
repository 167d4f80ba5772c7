"""What every study file has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from wuglab.models.identity import Dtype
from wuglab.stimuli.validation import Strict

T = TypeVar("T")


def _listed(value: Any) -> Any:
    """`--set cues=language,vision` and `model = "name"` both give lists."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list | tuple) else [value]


Several = Annotated[
    list[T], BeforeValidator(_listed), AfterValidator(lambda values: list(dict.fromkeys(values)))
]

Locate = Mapping[str, Path]
"""For each dotted key, the folder that a relative path in it is taken from. The key "" is the default."""


class Sample(NamedTuple):
    """A text for `wuglab check` to show, with its chat prompt and the new words that it may hold."""

    label: str
    text: str
    chat: str | None = None
    names: tuple[str, ...] = ()


def folder_for(locate: Locate, key: str) -> Path:
    while key not in locate:
        key = key.rpartition(".")[0]
    return locate[key]


class Slurm(Strict):
    """`time` is in minutes, or as `hours:minutes:seconds`. `tasks` is the most tasks in one array."""

    partition: str | None = None
    account: str | None = None
    time: Annotated[int, Field(ge=1)] | Annotated[str, Field(pattern=r"^(\d+-)?\d+:\d\d:\d\d$")] = 240
    gpus: int = Field(default=0, ge=0)
    cpus: int | None = Field(default=None, ge=1)
    memory: str | None = None
    tasks: int = Field(default=16, ge=1)
    retries: int = Field(default=3, ge=0)
    setup: list[str] = []


class Study(Strict):
    kind: str
    title: str
    question: str = ""
    provenance: str = ""
    model: Several[str] = Field(min_length=1)
    device: str = "auto"
    dtype: Dtype = "auto"
    image_splitting: bool = False
    slurm: Slurm = Slurm()

    GROWING: ClassVar[tuple[str, ...]] = ("model", "seeds", "analyses", "tasks")
    """Keys that add to a run without making it another study."""

    INCIDENTAL: ClassVar[tuple[str, ...]] = ("title", "question", "provenance", "device", "dtype", "slurm")
    """Keys that do not tell studies apart. The dtype is held to for each model instead."""

    @classmethod
    def with_files(cls, data: dict[str, Any], locate: Locate) -> dict[str, Any]:
        """The study's settings, with the contents of the files that they name."""
        return data

    def stimuli(self) -> dict[str, Any]:
        """The parts of the study that are stimuli, by name."""
        raise NotImplementedError
