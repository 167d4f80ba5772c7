"""Where directions that are found on real words control held-out real words, and new ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import pandas as pd
from pydantic import AfterValidator, Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.behaviour import words_after_slot
from wuglab.analyses.learning import Learning, Sweep, words_by_seed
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
_SIDE_ITEMS = 100  # the most for comparing components, or learning rates
_SWEPT_RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_FEW_LAYERS, _LATE_LAYERS = 12, 5


def _length(context: Context, items: ItemSet) -> int:
    """Roughly the tokens that an edit makes the model compute again."""
    return words_after_slot(items) * (12 if context.model.kind == "masked" else 1)


def _most_telling(sets: Sequence[ItemSet]) -> int:
    """The number of the first template in which the feature must travel past an opposite word, or at all."""

    def rank(number: int) -> tuple[bool, int]:
        regions = from_slot(sets[number])
        return bool(set(regions) & set(roles_of(sets[number]).opposite)), min(len(regions), 2)

    return max(range(len(sets)), key=rank)


class Mechanisms(Analysis):
    """Gives the tables `map` and `map_similarity`, for every region of one template; and `odds`, `gains`,
    `odds_by_seed`, `odds_by_rate`, `attribution` and `mixed_model`, for the last word of every template.

    Attributes:
        layers: By default 1, 5, 10, ... and the last, and a map also has the last five, or all of
            12 or fewer.
        map_template: The template to map, counting from 1. By default, the first with an opposite word
            between the slot and the target, or else with anything there.
        map_items: The most of each seed's `test_items` that the map is measured on.
        learning_rates: Adam's learning rates to train the first seed's words at again. By default five if the
            study has a `sweep`, and otherwise none.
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
    map_template: int | None = Field(default=None, ge=1)
    map_items: int = Field(default=100, ge=1)
    learning_rates: Several[Annotated[float, Field(gt=0)]] | None = None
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

    version: ClassVar[int] = 2
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    reporting: ClassVar[tuple[str, ...]] = ("choose_layers_on", "equivalence")
    columns: ClassVar[tuple[str, ...]] = tuple(
        """condition seed method layer odds flipped unedited_accuracy accuracy n_items component top cue cell
        mean low high n words_unknown region region_number rate""".split()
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
        orders = [
            (slots_of(template.text).index, stimuli.target_of(template)) for template in stimuli.templates
        ]
        follows = [number for number, (place, own) in enumerate(orders) if place(slot) < place(own)]
        if not follows:
            raise WuglabError(
                f"mechanisms need a template in which {{{target}}} follows {{{slot}}}. Add one, or drop them."
            )
        if self.map_template and self.map_template - 1 not in follows:
            raise WuglabError(
                f"'mechanisms.map_template' is {self.map_template}. Give the number, from 1, of a template "
                f"in which {{{target}}} follows {{{slot}}}."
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
        self, pool: ItemSet, count: int, turn: int = 0, names: Sequence[str] = (), mapped: bool = False
    ) -> dict[tuple[str, ...], ItemSet]:
        """The `turn`-th `count` items of a pool, for each two levels. In a map, only the slot differs."""
        items = take_items(pool, range(turn * count, (turn + 1) * count))
        pairs = level_pairs(with_new_words(items, names) if names else items)
        return {
            roles_of(pair).levels: pair if self.turn_opposite and not mapped else with_fixed_opposite(pair)
            for pair in pairs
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
                tests.append((compare_components, min(self.test_items, _SIDE_ITEMS), 0, edits))
            for (function, count, turn, edits), words in product(tests, [{}, learned] if learned else [{}]):
                if items := self._pairs(pool, count, turn, stimuli.words.names if words else ()).get(levels):
                    given, needs = {"search": search, "items": items}, {"fitted": fitted, **words}
                    cost = Cost(2 * max(len(words), 1) * count * edits)
                    yield self.job(context, function, given, needs=needs, labels={"seed": seed}, cost=cost)

    def _rates(self, context: Context, fitted: Job, pool: ItemSet, levels: tuple[str, ...]) -> Iterator[Job]:
        """The tests of one fit on words that were trained at each learning rate."""
        from wuglab.analyses.learning.jobs import learn_aside
        from wuglab.analyses.mechanisms.jobs import compare_rates

        stimuli, search, count = context.stimuli, fitted.settings["search"], min(self.test_items, _SIDE_ITEMS)
        usual = _SWEPT_RATES if any(isinstance(each, Sweep) for each in context.analyses.values()) else ()
        rates = sorted(set(usual if self.learning_rates is None else self.learning_rates))
        for cue in sorted(stimuli.cues) if rates else ():
            plans = {str(rate): Learning.of(context).adam_plan(context, cue, rate=rate) for rate in rates}
            words = {rate: plan.learning(cue, learn_aside)[0] for rate, plan in plans.items()}
            if items := self._pairs(pool, count, 0, stimuli.words.names).get(levels):
                given, needs = {"search": search, "items": items}, {"fitted": fitted, **words}
                cost = Cost(len(rates) * count * len(search.layers) * len(self.methods))
                yield self.job(
                    context, compare_rates, given, needs=needs, labels={"condition": cue}, cost=cost
                )

    def _map(self, context: Context, training: ItemSet, development: ItemSet, pool: ItemSet) -> Iterator[Job]:
        from wuglab.analyses.mechanisms.map_jobs import Grid, fit_map, test_map

        stimuli, search = context.stimuli, self._search(context)
        every = range(context.model.layers)
        # The feature may reach the last word late, and an edit at the last block could not show it.
        late = () if self.layers else every if len(every) <= _FEW_LAYERS else every[-_LATE_LAYERS:]
        methods = [(n, method_named(n).version) for n in dict.fromkeys([*self.methods, "whole", "random"])]
        grid = Grid(methods, sorted({*search.layers, *late}), search.fitting)
        sites, count = len(grid.layers) * len(from_slot(pool)), min(self.test_items, self.map_items)
        edits = sites * len(methods) * (1 + _length(context, pool)) / 2  # tokens, for an item
        tests: list[tuple[str, ItemSet, int, int, dict[str, Job]]] = [
            ("map_development_by_item", development, min(self.development_items, self.map_items), 0, {})
        ]
        for seed, learned in enumerate(words_by_seed(context)[: self.seeds]):
            tests += [
                ("map_by_item", pool, count, seed, words) for words in ([{}, learned] if learned else [{}])
            ]
        for levels, items in self._pairs(training, self.train_items, mapped=True).items():
            steps = sites * self.das_steps * ("das" in self.methods)
            cost = Cost(self.train_items * _length(context, items) * 16, steps)
            yield (fitted := self.job(context, fit_map, {"grid": grid, "training": items}, cost=cost))
            for table, source, size, seed, words in tests:
                names, turn = stimuli.words.names if words else (), seed * (size < stimuli.pool)
                if tested := self._pairs(source, size, turn, names, mapped=True).get(levels):
                    given, needs = (
                        {"grid": grid, "items": tested, "table": table},
                        {"fitted": fitted, **words},
                    )
                    cost = Cost(max(len(words), 1) * size * edits)
                    yield self.job(context, test_map, given, needs=needs, labels={"seed": seed}, cost=cost)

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
                    yield from self._rates(context, fitted, testing, levels)
        mapped = self.map_template - 1 if self.map_template else _most_telling(pools[-1])
        yield from self._map(context, *(own[mapped] for own in pools))

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.mechanisms import maps, summaries

        return maps.summarise(tables) | summaries.summarise(self, tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.mechanisms.inference import findings

        return findings(self, tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.mechanisms.section import section

        return section(self, tables)
