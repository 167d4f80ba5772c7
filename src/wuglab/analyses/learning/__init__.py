"""Teaching new words from each cue, with a shuffled and an untrained control."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.errors import WuglabError
from wuglab.jobs import Job
from wuglab.learning.recipe import MATCHED, Recipe
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource
from wuglab.sources.contrast import Contrast
from wuglab.sources.contrast.checks import check_sentences
from wuglab.stimuli.cues import require_cue_before
from wuglab.stimuli.templates import entry_of

if TYPE_CHECKING:
    from wuglab.analyses.learning.plan import Plan

CONDITIONS = ("real", "placebo", "language", "vision", "context", "readout", "shuffled", "untrained")


def in_usual_order(table: pd.DataFrame) -> pd.DataFrame:
    """The rows, sorted by their `condition`."""
    order = table["condition"].map(CONDITIONS.index)
    return table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def require_new_words(stimuli: Contrast, analysis: str) -> None:
    if not stimuli.cues:
        raise WuglabError(f"the analysis '{analysis}' is about new words. Give the study 'cues', or drop it.")


def require_known_words(context: Context, entries: list[str], key: str) -> None:
    if sum(all(context.tokens.of_words(entry_of(entry))) for entry in entries) < 2:
        raise WuglabError(
            f"{context.model.name} can read fewer than two entries of '{key}'. List more there."
        )


def require_exposures(stimuli: Contrast, count: int, key: str) -> None:
    for cue in (cue for cue in stimuli.cues if count > stimuli.fewest_exposures(cue)):
        raise WuglabError(
            f"'{key}' asks for {count} exposures, and a word has only {stimuli.fewest_exposures(cue)} in "
            f"the cue '{cue}'. Lower it, or add some."
        )


def _require_development(stimuli: Contrast, purpose: str) -> None:
    if stimuli.language is None or not stimuli.language.development:
        raise WuglabError(f"{purpose} needs held-out sentences. Add 'language.development'.")


def words_by_seed(context: Context) -> list[dict[str, Job]]:
    """For each seed, the job that gives its words in each condition. With no cues, one seed with no words."""
    if not context.stimuli.cues:
        return [{}]
    return context.once("words", lambda: Learning.of(context).word_jobs(context))


class Learning(Analysis, Recipe):
    """The keys of `wuglab.Recipe`. Each seed draws half of the exposures unless told otherwise, and
    `reset_length` may also be `vision`, for that cue alone."""

    exposures: Annotated[int, Field(ge=1)] | Literal["half", "all"] = "half"
    reset_length: bool | Literal["vision"] = True  # type: ignore[assignment]

    version: ClassVar[int] = 3
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "learning")
        if self.stopping == "pairs":
            _require_development(stimuli, "stopping on 'pairs'")
            check_sentences(stimuli)
        if self.sweeps and "language" in stimuli.cues:
            _require_development(stimuli, "choosing Adam's rate")
        if isinstance(self.exposures, int):
            require_exposures(stimuli, self.exposures, "learning.exposures")

    def plan(self, context: Context, cue: str, **changes: Any) -> "Plan":
        """The jobs of one cue, with any `changes` to the recipe."""
        from wuglab.analyses.learning.plan import Plan

        values = dict(self) | {"reset_length": self.reset_length in (True, cue)} | changes
        if values["loss"] == "auto" and cue == "vision" and not context.stimuli.vision.own_captions:
            values["loss"] = "word"  # the words share their captions, so the cue is all in the picture
        return Plan(self, context, cue, Recipe.model_validate(values))

    def adam_plan(self, context: Context, cue: str, **changes: Any) -> "Plan":
        """As `plan`, but by the recipe `matched` if the study's own has no learning rate."""
        preset = {} if self.optimiser == "adam" else MATCHED | {"prior": Recipe().prior}
        return self.plan(context, cue, **preset | changes)

    def _require_able_model(self, context: Context) -> None:
        stimuli, model = context.stimuli, context.model
        if "vision" in stimuli.cues and model.kind != "vision":
            raise WuglabError(
                f"{model.name} reads no images. Add --set cues=language, or use a vision-language model."
            )
        if "language" in stimuli.cues and model.kind != "masked" and self.loss == "word":
            require_cue_before(stimuli.sentences(False), stimuli.words.names, len(stimuli.contrast.levels))
        require_known_words(context, stimuli.anchors, "words.anchors")

    def word_jobs(self, context: Context) -> list[dict[str, Job]]:
        self._require_able_model(context)
        plans = {cue: self.plan(context, cue) for cue in sorted(context.stimuli.cues)}
        jobs = {cue: plan.learning(cue) for cue, plan in plans.items()}
        control = plans[context.stimuli.control_cue]
        jobs |= {"shuffled": control.learning("shuffled"), "untrained": control.starting()}
        return [dict(zip(jobs, own)) for own in zip(*jobs.values())]

    def jobs(self, context: Context) -> Iterator[Job]:
        words = words_by_seed(context)
        for cue in sorted(context.stimuli.cues):
            yield from words[0][cue].needs.values()
        yield from (own[condition] for condition in words[0] for own in words)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.learning.section import section

        return section(self, tables)


class Sweep(Analysis):
    """Tries each of Adam's learning rates. It runs unasked wherever a rate must be chosen. Beside the default
    optimiser, which has no rate, it tries those of the recipe `matched`, and chooses nothing."""

    version: ClassVar[int] = 2
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "sweep")
        if "language" in stimuli.cues:
            _require_development(stimuli, "the analysis 'sweep'")

    def jobs(self, context: Context) -> Iterator[Job]:
        learning = Learning.of(context)
        return (learning.adam_plan(context, cue).sweeping(self) for cue in sorted(context.stimuli.cues))
