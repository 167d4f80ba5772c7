"""The jobs that give one cue's words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wuglab.analyses.base import Analysis, Context
from wuglab.analyses.learning import Sweep, jobs
from wuglab.analyses.learning.jobs import ExposureSet, Training
from wuglab.jobs import Cost, Job
from wuglab.learning.recipe import Recipe
from wuglab.sources.base import chat_for

_USUAL_EPOCHS = {"adam": 10, "lbfgs": 12}
_BACKGROUND_TOKENS, _BACKGROUND_PICTURES = 1700, 4
_LATER_TOKENS = 6  # in an exposure, from its new word on


@dataclass(frozen=True)
class Plan:
    """`owner` is the analysis whose version the jobs bear."""

    owner: Analysis
    context: Context
    cue: str
    recipe: Recipe

    def _exposures(self, held_out: bool) -> ExposureSet:
        stimuli, tokens = self.context.stimuli, self.context.tokens
        words = (stimuli.words.names, len(stimuli.contrast.levels))
        if self.cue == "language" or (held_out and self.recipe.stopping == "pairs"):
            return ExposureSet(*words, chat_for(tokens, stimuli.chat), stimuli.sentences(held_out))
        chat = chat_for(tokens, stimuli.vision.prompt)
        return ExposureSet(*words, chat, (), stimuli.captions(), stimuli.pictures(held_out))

    @cached_property
    def training(self) -> Training:
        return Training(
            self._exposures(False), self._exposures(True), self.context.stimuli.anchors, self.recipe
        )

    @property
    def _whole(self) -> bool:
        return self.recipe.scores_sentences(self.context.model.kind != "masked")

    @cached_property
    def _background(self) -> dict[str, Job]:
        """Read in the frame that the words are tested in, and after any pictures that teach them."""
        chat = chat_for(self.context.tokens, self.context.stimuli.chat)
        cost = Cost(_BACKGROUND_TOKENS * (6 if self.context.model.kind == "masked" else 1))
        given: dict[str, Any] = {"chat": chat}
        if self.training.taught.pictures:
            given["pictured"], cost = self.training.taught, Cost(2 * cost.tokens, images=_BACKGROUND_PICTURES)
        job = self.owner.job(self.context, jobs.read_ordinary_text, given, cost=cost)
        return {"background": job} if self.recipe.frequency else {}

    @cached_property
    def _needs(self) -> dict[str, Job]:
        sets = {"taught": self.training.taught, "held_out": self.training.held_out}
        images = sum(each.size for each in sets.values() if each.pictures)
        states = self.owner.job(
            self.context,
            jobs.read_exposures,
            {**sets, "whole": self._whole},
            labels={"condition": self.cue},
            cost=Cost(200 * images, images=images),
        )
        return {"states": states, **self._background}

    def _cost(self, runs: int) -> Cost:
        recipe, training, tokens = self.recipe, self.training, 0.0
        if recipe.stopping == "pairs":
            tokens += 5 * training.held_out.size
        if self._whole:
            texts = recipe.drawn_from(training.taught.size)
            if recipe.optimiser == "adam" and recipe.batch:
                texts = min(texts, recipe.batch * len(training.taught.names)) * recipe.steps
            tokens += 3 * _LATER_TOKENS * texts  # forwards, backwards and the head
        return Cost(tokens * runs * min(recipe.epochs, _USUAL_EPOCHS[recipe.optimiser]))

    def by_seed(self, function: Callable[..., Any], settings: Mapping[str, Any], **options: Any) -> list[Job]:
        seeds = range(self.context.stimuli.seeds)
        return [self.owner.job(self.context, function, settings, seed=s, **options) for s in seeds]

    def sweeping(self, owner: Analysis) -> Job:
        return owner.job(
            self.context,
            jobs.sweep_rates,
            {"training": self.training},
            needs=self._needs,
            labels={"condition": self.cue},
            cost=self._cost(len(self.recipe.rates) * self.recipe.sweep_seeds),
        )

    def learning(self, condition: str, function: Callable[..., Any] = jobs.learn_words) -> list[Job]:
        """A job for each seed. Another `function` takes the parameters of `learn_words`."""
        return self.by_seed(
            function,
            {"training": self.training, "condition": condition},
            needs=self._needs | ({"sweep": self.sweeping(Sweep())} if self.recipe.sweeps else {}),
            labels={"condition": condition},
            cost=self._cost(1),
        )

    def reading_out(self) -> list[Job]:
        return self.by_seed(jobs.read_out_words, {"training": self.training}, needs=self._needs)

    def starting(self, condition: str = "untrained") -> list[Job]:
        keys = ("optimiser", "start", "noise", "centred", "frequency")
        recipe = Recipe(**{key: getattr(self.recipe, key) for key in keys})
        given = {"names": self.training.taught.names, "anchors": self.training.anchors, "recipe": recipe}
        return self.by_seed(jobs.start_words, given | {"name": f"words-{condition}"}, needs=self._background)
