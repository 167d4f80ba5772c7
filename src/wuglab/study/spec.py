"""A study: stimuli, a list of analyses, and the models and machines to run them on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from wuglab.analyses import ANALYSES
from wuglab.analyses.base import Analysis
from wuglab.errors import WuglabError
from wuglab.models.identity import Dtype
from wuglab.sources import SOURCES
from wuglab.sources.base import StimulusSource
from wuglab.stimuli.validation import Several, Strict, merged, validated
from wuglab.wording import listed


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


class Setup(Strict):
    """The keys that every study file has."""

    kind: str
    title: str
    question: str = ""
    provenance: str = ""
    confound: str = ""
    model: Several[str] = Field(min_length=1)
    analyses: Several[str] = Field(min_length=1)
    device: str = "auto"
    dtype: Dtype = "auto"
    image_splitting: bool = False
    slurm: Slurm = Slurm()


@dataclass(frozen=True)
class Study:
    """`analyses` are those that run, listed or needed, by the names of their tables. `idle` holds the tables
    of any that do not."""

    setup: Setup
    stimuli: StimulusSource
    analyses: Mapping[str, Analysis]
    idle: Mapping[str, Analysis]

    def settings(self) -> dict[str, Any]:
        """The study as a file would have it, but naming no other file. `resolved` reads it back."""
        tables = {name: each.model_dump(mode="json") for name, each in {**self.analyses, **self.idle}.items()}
        return self.setup.model_dump(mode="json") | self.stimuli.model_dump(mode="json") | tables


def source_name(data: Mapping[str, Any]) -> str:
    """The `kind` that a study names, or else the one that its keys imply."""
    implied = "table" if "table" in data else "contrast" if "contrast" in data else "templates"
    return str(data.get("kind", implied))


def table_name(analysis: str) -> str:
    return analysis.rpartition(":")[2].lower()


def _with_required(names: list[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    for name in names:
        if name in within:
            raise WuglabError(f"The analysis '{name}' requires itself. Mend its `requires`.")
        yield from _with_required(list(ANALYSES.find(name).requires), (*within, name))
        yield name


def _check(name: str, analysis: Analysis, study: Study) -> None:
    if not isinstance(study.stimuli, analysis.sources):
        kinds = [f"'{kind}'" for kind in SOURCES.bundled if issubclass(SOURCES.find(kind), analysis.sources)]
        raise WuglabError(
            f"the analysis '{name}' is for studies of the kind {listed(kinds)}, and this is of the kind "
            f"'{study.setup.kind}'. Take it out of 'analyses'."
        )
    for other in set(analysis.excludes) & set(study.analyses):
        raise WuglabError(
            f"the analyses '{name}' and '{other}' give tables of the same name. Run them as two studies."
        )
    for factor in filter(analysis.takes_name, study.stimuli.levels()):
        raise WuglabError(
            f"a factor cannot be called '{factor}', which is a column of the results. Rename it."
        )
    analysis.check(study.stimuli)


def resolved(data: Mapping[str, Any], source: str) -> Study:
    """A study from settings that name no more files. `source` says where they are from, for messages."""
    kind = SOURCES.find(source_name(data))
    data = merged({"kind": source_name(data), "analyses": kind.default_analyses} | kind.preset(data), data)
    setup = validated(Setup, {key: data[key] for key in Setup.model_fields if key in data}, source)
    classes = {name: ANALYSES.find(name) for name in ANALYSES.bundled if name in data}
    for name in _with_required(setup.analyses):
        table = table_name(name)
        taken = table in (*Setup.model_fields, *kind.model_fields) or (
            table != name and table in ANALYSES.bundled
        )
        if taken or classes.setdefault(table, ANALYSES.find(name)) is not ANALYSES.find(name):
            raise WuglabError(
                f"{source}: the analysis '{name}' would have the table [{table}], which is taken. "
                "Rename its class."
            )
    others = [*Setup.model_fields, *classes, *ANALYSES.bundled]
    stimuli = validated(
        kind, {key: value for key, value in data.items() if key not in others}, source, beside=others
    )
    running = [table_name(name) for name in _with_required([*stimuli.implied_analyses(), *setup.analyses])]
    classes |= {name: ANALYSES.find(name) for name in running if name not in classes}
    tables = {name: validated(each, data.get(name, {}), source, under=name) for name, each in classes.items()}
    idle = {name: each for name, each in tables.items() if name not in running}
    study = Study(setup, stimuli, {name: tables[name] for name in running}, idle)
    try:
        for name, analysis in study.analyses.items():
            _check(name, analysis, study)
    except ValueError as error:
        raise WuglabError(f"{source}: {error}") from None
    return study
