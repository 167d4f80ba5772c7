"""The study file of a CausalGym run."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from wuglab.errors import WuglabError, require_choice
from wuglab.stimuli.causalgym import LABEL, Task
from wuglab.stimuli.files import parse_json, read_text
from wuglab.stimuli.validation import validated
from wuglab.study.spec import Locate, Sample, Several, Study, folder_for

Method = Literal["das", "probe", "diffmean", "pca", "kmeans", "lda", "random", "whole"]


class Spec(Study):
    """In the file, `templates` names the file of tasks and `tasks` picks some. Here, `tasks` holds them."""

    templates: str
    tasks: dict[str, Task] = Field(min_length=1)
    methods: Several[Method] = Field(min_length=1)
    train: int = Field(default=400, ge=4)
    test: int = Field(default=100, ge=2)
    steps: int = Field(default=100, ge=1)
    batch: int = Field(default=4, ge=1)
    rate: float = Field(default=5e-3, gt=0)
    probe_c: float = Field(default=1e-3, gt=0)
    control_labels: tuple[str, str] = (" dog", " give")
    seed: int = Field(default=0, ge=0)

    INCIDENTAL: ClassVar[tuple[str, ...]] = (*Study.INCIDENTAL, "templates")

    @classmethod
    def with_files(cls, data: dict[str, Any], locate: Locate) -> dict[str, Any]:
        if not data.get("templates"):
            raise WuglabError(
                "This study needs a file of tasks: add --set templates=FILE. CausalGym's own is "
                "data/templates/syntaxgym.json in github.com/aryamanarora/causalgym."
            )
        file = folder_for(locate, "templates") / Path(str(data["templates"])).expanduser()
        tasks = parse_json(read_text(file), str(file))
        if not isinstance(tasks, dict):
            raise WuglabError(f"{file} must map the names of tasks to their templates.")
        names = data.get("tasks") or list(tasks)
        names = [str(name).strip() for name in (names if isinstance(names, list) else str(names).split(","))]
        for name in names:
            require_choice(f"task of {file}", name, tasks)
        return data | {
            "tasks": {name: validated(Task, tasks[name], f"{file}, task '{name}'") for name in names}
        }

    def stimuli(self) -> dict[str, Any]:
        return dict(self.tasks)


def samples(study: Spec) -> list[Sample]:
    return [
        Sample(f"{name}, {side}", "".join(table.loc[0, [*task.regions, LABEL]]))
        for name, task in study.tasks.items()
        for side, table in zip(("base", "source"), task.draw(1, 0, study.seed)[0])
    ]
