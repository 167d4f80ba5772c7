"""Drawing pairs from a task in CausalGym's template format."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, model_validator

from wuglab.stimuli.templates import fill, regions_of, slots_of

LABEL, CLASS = "<label>", "<class>"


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
                | {LABEL: label, CLASS: kind}
            )
        return sides

    def draw(self, train: int, test: int, seed: int) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """Bases and sources for training, then for testing. Test sentences are new, where the task has
        enough."""
        random = np.random.default_rng(seed)

        def sentence(side: dict[str, str]) -> str:
            return "".join(side[name] for name in self.regions)

        training = [self._pair(random) for _ in range(train)]
        seen = {sentence(side) for pair in training for side in pair}
        testing = []
        for _ in range(test):
            tries = [self._pair(random) for _ in range(20)]
            testing.append(next((pair for pair in tries if seen.isdisjoint(map(sentence, pair))), tries[0]))
        return [
            (pd.DataFrame([base for base, _ in pairs]), pd.DataFrame([source for _, source in pairs]))
            for pairs in (training, testing)
        ]
