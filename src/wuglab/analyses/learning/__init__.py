"""Teaching new words from each cue, with a shuffled and an untrained control."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.errors import WuglabError
from wuglab.jobs import Cost, Job
from wuglab.learning.recipe import Recipe
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource, chat_for
from wuglab.sources.contrast import Contrast
from wuglab.sources.contrast.checks import check_sentences
from wuglab.stimuli.templates import entry_of

if TYPE_CHECKING:
    from wuglab.analyses.learning.jobs import Training
    from wuglab.models.tokens import Tokens

_USUAL_EPOCHS = 20
CONDITIONS = ("real", "language", "vision", "shuffled", "untrained")


def require_new_words(stimuli: Contrast, analysis: str) -> None:
    if not stimuli.cues:
        raise WuglabError(f"the analysis '{analysis}' is about new words. Give the study 'cues', or drop it.")


def require_single_tokens(context: Context, entries: list[str], key: str) -> None:
    whole = [entry for entry in entries if None not in context.tokens.single(entry_of(entry))]
    if len(whole) < 2:
        raise WuglabError(
            f"Fewer than two entries of '{key}' are single tokens for {context.model.name}. List commoner "
            "words there."
        )


def words_by_seed(context: Context) -> list[dict[str, Job]]:
    """For each seed, the job that gives its words in each condition. With no cues, one seed with no words."""
    if not context.stimuli.cues:
        return [{}]
    return context.once("words", lambda: Learning.of(context).word_jobs(context))


def _cost(training: "Training", runs: int) -> Cost:
    recipe, tokens = training.recipe, 0.0
    if recipe.stopping == "pairs":
        tokens += 5 * len(training.held_out.sentences)
    if recipe.loss == "sentence":
        tokens += 12 * (2 * recipe.batch * recipe.steps or 30)
    return Cost(tokens * runs * min(recipe.epochs / 2, _USUAL_EPOCHS))


class Learning(Analysis, Recipe):
    """The keys of `wuglab.Recipe`. `reset_length` may also be `vision`, for that cue alone."""

    reset_length: bool | Literal["vision"] = True  # type: ignore[assignment]

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "learning")
        if self.stopping == "pairs":
            if stimuli.language is None:
                raise WuglabError(
                    "stopping on 'pairs' needs a [language] table. Add it, or stop on 'choice'."
                )
            check_sentences(stimuli)

    def recipe_for(self, cue: str) -> Recipe:
        return Recipe.model_validate(dict(self) | {"reset_length": self.reset_length in (True, cue)})

    def training(self, stimuli: Contrast, cue: str, tokens: "Tokens | None" = None) -> "Training":
        from wuglab.analyses.learning.jobs import ExposureSet, Training

        assert stimuli.words
        names, sets = stimuli.words.names, []
        for held_out in (False, True):
            if cue == "language" or (held_out and self.stopping == "pairs"):
                sets.append(ExposureSet(names, chat_for(tokens, stimuli.chat), stimuli.sentences(held_out)))
                continue
            assert stimuli.vision
            vision, pictures = stimuli.vision, []
            for source in (vision.pictures[level] for level in stimuli.contrast.levels):
                available = len(source.files) or 10**9
                spare = min(vision.development_images, max(2, available // 4))
                taught = min(vision.images, available - spare, vision.most_images or available)
                pictures.append((source, range(available - spare, available) if held_out else range(taught)))
            sets.append(ExposureSet(names, chat_for(tokens, vision.prompt), (), stimuli.captions(), pictures))
        return Training(sets[0], sets[1], stimuli.anchors, self.recipe_for(cue))

    def states_job(self, context: Context, cue: str) -> Job:
        from wuglab.analyses.learning.jobs import read_exposures

        training = self.training(context.stimuli, cue, context.tokens)
        sets: dict[str, Any] = {"taught": training.taught, "held_out": training.held_out}
        images = sum(len(numbers) for each in sets.values() for _, numbers in each.pictures)
        cost = Cost(200 * images, images=images)
        return self.job(context, read_exposures, sets, labels={"condition": cue}, cost=cost)

    def word_jobs(self, context: Context) -> list[dict[str, Job]]:
        from wuglab.analyses.learning.jobs import learn_words, start_words

        stimuli, model = context.stimuli, context.model
        if model.kind == "masked":
            raise WuglabError(
                f"{model.name} is not a causal model, which this study needs. Choose another --model."
            )
        if "vision" in stimuli.cues and model.kind != "vision":
            raise WuglabError(
                f"{model.name} reads no images. Add --set cues=language, or use a vision-language model."
            )
        require_single_tokens(context, stimuli.anchors, "words.anchors")
        seeds, jobs = range(stimuli.seeds), {}
        # The shuffled control is trained on the images, if there are any.
        for condition, cue in {
            **{cue: cue for cue in sorted(stimuli.cues)},
            "shuffled": max(stimuli.cues),
        }.items():
            training, needs = (
                self.training(stimuli, cue, context.tokens),
                {"states": self.states_job(context, cue)},
            )
            needs |= {} if self.rate else {"sweep": Sweep().rate_job(context, cue)}
            given, labels = {"training": training, "condition": condition}, {"condition": condition}
            jobs[condition] = [
                self.job(
                    context,
                    learn_words,
                    given,
                    needs=needs,
                    labels=labels,
                    seed=seed,
                    cost=_cost(training, 1),
                )
                for seed in seeds
            ]
        start = Recipe(start=self.start, noise=self.noise, centred=self.centred)
        given = {"names": stimuli.words.names, "anchors": stimuli.anchors, "recipe": start}
        jobs["untrained"] = [self.job(context, start_words, given, seed=seed) for seed in seeds]
        return [{condition: own[seed] for condition, own in jobs.items()} for seed in seeds]

    def jobs(self, context: Context) -> Iterator[Job]:
        words = words_by_seed(context)
        for cue in sorted(context.stimuli.cues):
            yield from words[0][cue].needs.values()
        yield from (own[condition] for condition in words[0] for own in words)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.learning.section import section

        return section(self, tables)


class Sweep(Analysis):
    """Tries each learning rate. It also runs, unasked, wherever a rate must be chosen."""

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "sweep")

    def rate_job(self, context: Context, cue: str) -> Job:
        from wuglab.analyses.learning.jobs import sweep_rates

        learning = Learning.of(context)
        training = learning.training(context.stimuli, cue, context.tokens)
        return self.job(
            context,
            sweep_rates,
            {"training": training},
            needs={"states": learning.states_job(context, cue)},
            labels={"condition": cue},
            cost=_cost(training, len(learning.rates) * learning.sweep_seeds),
        )

    def jobs(self, context: Context) -> Iterator[Job]:
        return (self.rate_job(context, cue) for cue in sorted(context.stimuli.cues))
