"""Whether directions that are found on real words control held-out real words, and new ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import pandas as pd
from pydantic import AfterValidator, Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.behaviour import words_after_slot
from wuglab.analyses.learning import words_by_seed
from wuglab.errors import WuglabError
from wuglab.findings import Finding
from wuglab.interventions.methods import FitSettings, method_named
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast
from wuglab.sources.items import (
    ItemSet,
    from_slot,
    level_pairs,
    roles_of,
    take_items,
    with_fixed_opposite,
    with_new_words,
)
from wuglab.stimuli.templates import Split, slots_of
from wuglab.stimuli.validation import Several
from wuglab.store.values import Component

if TYPE_CHECKING:
    from wuglab.analyses.mechanisms.jobs import Search

MethodName = Annotated[str, AfterValidator(lambda name: method_named(name).name)]
COMPONENT_ITEMS = 100


def _length(context: Context, items: ItemSet) -> int:
    """Roughly the tokens that an edit makes the model compute again."""
    return words_after_slot(items) * (12 if context.model.kind == "masked" else 1)


class Mechanisms(Analysis):
    """Gives the tables `odds`, `odds_by_seed`, `odds_by_item`, `attribution` and `mixed_model`.

    Attributes:
        layers: By default 1, 5, 10, ... and the last.
        push: The length of a push. By default, the distance between the class means at its layer.
        correct_only: Keep only the items that the model gets right in both levels.
        turn_opposite: Let the opposite words change with the slot.
        every_fifth_layer: Let attribution search only every fifth layer.
        choose_layers_on: The items on which the tables' best layer is chosen.
        equivalence: The least effect, or difference between the cues, in log odds, that is worth having.
    """

    methods: Several[MethodName] = Field(
        default=["das", "diffmean", "probe", "atp", "whole", "random"], min_length=1
    )
    layers: Several[int] | None = None
    seeds: int = Field(default=5, ge=1)
    train_items: int = Field(default=700, ge=2)
    development_items: int = Field(default=100, ge=1)
    test_items: int = Field(default=700, ge=1)
    das_steps: int = Field(default=200, ge=1)
    das_batch: int = Field(default=1, ge=1)
    das_rate: float = Field(default=5e-3, gt=0)
    push: float | None = Field(default=None, gt=0)
    tops: Several[int] = Field(default=[8, 16, 32, 64, 128], min_length=1)
    components: Several[Component] = Field(default=["mlp_post", "mlp_pre", "heads", "residual"], min_length=1)
    correct_only: bool = False
    turn_opposite: bool = False
    every_fifth_layer: bool = False
    choose_layers_on: Literal["development", "test"] = "development"
    equivalence: float = Field(default=0.5, gt=0)

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    reporting: ClassVar[tuple[str, ...]] = ("choose_layers_on", "equivalence")
    columns: ClassVar[tuple[str, ...]] = tuple(
        """condition seed method layer odds flipped unedited_accuracy accuracy n_items component top cue cell
        mean low high n words_unknown""".split()
    )

    def check(self, stimuli: Contrast) -> None:
        slot, target = stimuli.contrast.slot, stimuli.contrast.target
        if stimuli.test:
            raise WuglabError("mechanisms need [[templates]], not a [test] table. Drop one or the other.")
        if slot not in stimuli.contrast.held_out:
            raise WuglabError(
                f"mechanisms must be tested on other words than they are fitted on. Add '{slot}' to "
                "'contrast.held_out'."
            )
        if not any((slots := slots_of(t.text)).index(slot) < slots.index(target) for t in stimuli.templates):
            raise WuglabError(
                f"mechanisms need a template in which {{{target}}} follows {{{slot}}}. Add one, or drop them."
            )
        stimuli.lists("train")
        stimuli.lists("development")

    def layers_in(self, context: Context) -> list[int]:
        count = context.model.layers
        for layer in self.layers or []:
            if not -count <= layer < count:
                raise WuglabError(
                    f"'mechanisms.layers' has {layer}, but {context.model.name} has layers 0 to {count - 1}."
                )
        return sorted(
            {layer % count for layer in self.layers or [int(count > 2), *range(5, count, 5), count - 1]}
        )

    def _pairs(
        self, pool: ItemSet, count: int, turn: int = 0, names: Sequence[str] = ()
    ) -> dict[tuple[str, ...], ItemSet]:
        """The `turn`-th `count` items of a pool, for each two levels."""
        items = take_items(pool, range(turn * count, (turn + 1) * count))
        pairs = level_pairs(with_new_words(items, names) if names else items)
        return {
            roles_of(pair).levels: pair if self.turn_opposite else with_fixed_opposite(pair) for pair in pairs
        }

    def _search(self, context: Context) -> "Search":
        from wuglab.analyses.mechanisms.jobs import Search

        for component in set(self.components) - set(context.components) if "atp" in self.methods else ():
            raise WuglabError(
                f"'{component}' cannot be reached in {context.model.name}. Set mechanisms.components to "
                f"{','.join(context.components)}."
            )
        return Search(
            [(name, method_named(name).version) for name in self.methods],
            self.layers_in(context),
            FitSettings(steps=self.das_steps, batch=self.das_batch, rate=self.das_rate, top=max(self.tops)),
            self.push,
            self.tops,
            self.components,
            self.correct_only,
            self.every_fifth_layer,
        )

    def _tests(self, context: Context, fitted: Job, pool: ItemSet, levels: tuple[str, ...]) -> Iterator[Job]:
        """The tests of one fit: on real words, and on each seed's new ones."""
        from wuglab.analyses.mechanisms.jobs import compare_components, test_directions

        stimuli, search, length = context.stimuli, fitted.settings["search"], _length(context, pool)
        for seed, learned in enumerate(words_by_seed(context)[: self.seeds]):
            edits = len(search.layers) * len(self.methods) / 2 + 2 * length
            tests = [(test_directions, self.test_items, seed * (self.test_items < stimuli.pool), edits)]
            if not seed and "atp" in self.methods:
                edits = len(self.tops) * len(self.components) * length
                tests.append((compare_components, min(self.test_items, COMPONENT_ITEMS), 0, edits))
            for (function, count, turn, edits), words in product(tests, [{}, learned] if learned else [{}]):
                if items := self._pairs(pool, count, turn, stimuli.words.names if words else ()).get(levels):
                    given, needs = {"search": search, "items": items}, {"fitted": fitted, **words}
                    cost = Cost(2 * max(len(words), 1) * count * edits)
                    yield self.job(context, function, given, needs=needs, labels={"seed": seed}, cost=cost)

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.mechanisms.jobs import fit_directions

        search = self._search(context)
        steps = len(search.layers) * self.das_steps * ("das" in self.methods)
        sizes: dict[Split, int] = {
            "train": self.train_items,
            "development": self.development_items,
            "test": self.test_items,
        }
        pools = [
            context.item_sets(split, size * (size > context.stimuli.pool)) for split, size in sizes.items()
        ]
        for number, (training, development, testing) in enumerate(zip(*pools)):
            held_out = self._pairs(development, self.development_items)
            for levels, items in self._pairs(training, self.train_items).items():
                if from_slot(items) and levels in held_out:
                    labels = {"template": number, **items.conditions.filter(["levels"]).iloc[0]}
                    given = {"search": search, "training": items, "development": held_out[levels]}
                    cost = Cost(self.train_items * _length(context, items) * 16, steps)
                    yield (fitted := self.job(context, fit_directions, given, labels=labels, cost=cost))
                    yield from self._tests(context, fitted, testing, levels)

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.mechanisms.summaries import summarise

        return summarise(self, tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.mechanisms.inference import findings

        return findings(self, tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.mechanisms.section import section

        return section(self, tables)
