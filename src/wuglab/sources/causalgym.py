"""Stimuli from a file of tasks in CausalGym's template format."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, model_validator

from wuglab.errors import WuglabError, require_choice
from wuglab.sources.base import Example, StimulusSource
from wuglab.sources.files import Folders, path_for
from wuglab.sources.items import ItemSet, Roles, sampled_words
from wuglab.stimuli.files import parse_json, read_text
from wuglab.stimuli.templates import Split, fill, regions_of, slots_of
from wuglab.stimuli.validation import as_list, validated

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens

_LABEL, _CLASS = "<label>", "<class>"


class Task(BaseModel):
    templates: list[str] = Field(min_length=1, max_length=1)
    label: str | list[str]
    labels: dict[str, list[str]] = Field(min_length=2, max_length=2)
    variables: dict[str, list[str] | dict[str, list[str]]]
    result_prepend_space: bool

    @property
    def label_slots(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label

    @property
    def regions(self) -> dict[str, str]:
        return regions_of(self.templates[0])

    @model_validator(mode="after")
    def _complete(self) -> Self:
        slots = slots_of(self.templates[0])
        if not set(self.label_slots) & set(slots) or not all(self.labels.values()):
            raise ValueError("the template needs the label slot, and each label needs a word.")
        for slot in slots:
            options = self.variables.get(slot)
            typed = isinstance(options, dict) and all(options.get(kind) for kind in self.labels)
            if not (typed if slot in self.label_slots else isinstance(options, list) and options):
                raise ValueError(
                    f"the slot '{slot}' needs options in 'variables', by type if it is a label slot."
                )
        return self

    def _pair(self, random: np.random.Generator) -> list[dict[str, str]]:
        shared: dict[str, float] = {}
        sides = []
        for kind in random.permutation(list(self.labels)).tolist():
            words = {}
            for slot in slots_of(self.templates[0]):
                options = self.variables[slot]
                if isinstance(options, dict):
                    words[slot] = options[kind][random.integers(len(options[kind]))]
                else:  # the same in both members, and in the slots `a.x` and `a.y`
                    words[slot] = options[
                        int(shared.setdefault(slot.split(".")[0], random.random()) * len(options))
                    ]
            label = (
                " " * self.result_prepend_space + self.labels[kind][random.integers(len(self.labels[kind]))]
            )
            sides.append(
                {name: fill(piece, words) for name, piece in self.regions.items()}
                | {_LABEL: label, _CLASS: kind}
            )
        return sides

    def draw(self, train: int, test: int, seed: int) -> dict[str, pd.DataFrame]:
        """Pairs to `train` and to `test` on, each as its base and then its source. Test sentences are new,
        where the task has enough."""
        random = np.random.default_rng(seed)

        def sentence(side: dict[str, str]) -> str:
            return "".join(side[name] for name in self.regions)

        training = [self._pair(random) for _ in range(train)]
        seen = {sentence(side) for pair in training for side in pair}
        testing = []
        for _ in range(test):
            tries = [self._pair(random) for _ in range(20)]
            testing.append(next((pair for pair in tries if seen.isdisjoint(map(sentence, pair))), tries[0]))
        drawn = {"train": training, "test": testing}
        return {
            name: pd.DataFrame([side for pair in pairs for side in pair]) for name, pairs in drawn.items()
        }

    def item_set(self, name: str, drawn: pd.DataFrame) -> ItemSet:
        item = pd.Series(drawn.index // 2)
        words = {
            slot: drawn[slot].groupby(item).transform(lambda both: "/".join(sorted(set(both))))
            for slot in dict.fromkeys(slots_of(self.templates[0]))
        }
        return ItemSet(
            drawn[[*self.regions, _LABEL]],
            pd.DataFrame({"task": name, "type": drawn[_CLASS]}),
            pd.DataFrame({"item": item, **sampled_words(words)}),
            roles=Roles("type", tuple(self.labels), tuple(self.label_slots), _LABEL),
        )


class CausalGymTasks(StimulusSource):
    """In the study file, `templates` names the file of tasks and `tasks` picks some. Here, `tasks` holds
    them. `train` and `test` count examples, of which a pair gives two."""

    templates: str
    tasks: dict[str, Task] = Field(min_length=1)
    train: int = Field(default=400, ge=4)
    test: int = Field(default=100, ge=2)
    seed: int = Field(default=0, ge=0)

    default_analyses: ClassVar[tuple[str, ...]] = ("causalgym",)
    growing: ClassVar[tuple[str, ...]] = ("tasks",)
    incidental: ClassVar[tuple[str, ...]] = ("templates",)

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        if not data.get("templates"):
            raise WuglabError(
                "This study needs a file of tasks: add --set templates=FILE. CausalGym's own is "
                "data/templates/syntaxgym.json in github.com/aryamanarora/causalgym."
            )
        file = path_for(folders, "templates", data["templates"])
        tasks = parse_json(read_text(file), str(file))
        if not isinstance(tasks, dict):
            raise WuglabError(f"{file} must map the names of tasks to their templates.")
        names = [str(name).strip() for name in as_list(data.get("tasks") or list(tasks))]
        for name in names:
            require_choice(f"task of {file}", name, tasks)
        return data | {
            "tasks": {name: validated(Task, tasks[name], f"{file}, task '{name}'") for name in names}
        }

    def levels(self) -> dict[str, list[Any]]:
        types = [kind for task in self.tasks.values() for kind in task.labels]
        return {"task": list(self.tasks), "type": list(dict.fromkeys(types))}

    def design(self) -> Any:
        return None

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        tested = self.test // 2 if split == "test" else 0
        return [
            task.item_set(name, task.draw(self.train // 2, tested, self.seed)[split])
            for name, task in self.tasks.items()
        ]

    def remarks(self, tokens: "Tokens") -> list[str]:
        return [f"{len(self.tasks)} tasks"]

    def examples(self) -> list[Example]:
        return [
            Example(f"{name}, {side}", sentence)
            for name, items in zip(self.tasks, self.item_sets(None, "train"))
            for side, sentence in zip(("base", "source"), items.sentences())
        ]
