"""What the model goes on to say with the new words."""

from collections.abc import Iterator
from typing import ClassVar

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.learning import require_new_words, words_by_seed
from wuglab.errors import WuglabError
from wuglab.jobs import Cost, Job
from wuglab.report.labels import in_words
from wuglab.report.page import Section, Table
from wuglab.sources.base import StimulusSource, chat_for
from wuglab.sources.contrast import Contrast


class Generation(Analysis):
    """Gives the table `generations`, with a row for each of `words.prompts` and each cue."""

    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "generation")

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.generation.jobs import generate_text

        stimuli = context.stimuli
        if stimuli.words.prompts and context.model.kind == "masked":
            raise WuglabError(
                f"{context.model.name} cannot continue a text. Take 'generation' out of 'analyses'."
            )
        if stimuli.words.prompts:
            given = {"prompts": stimuli.words.prompts, "chat": chat_for(context.tokens, stimuli.chat)}
            cued = {cue: words_by_seed(context)[0][cue] for cue in sorted(stimuli.cues)}
            yield self.job(context, generate_text, given, needs=cued, cost=Cost(3000))

    def section(self, tables: Tables) -> Section | None:
        if "generations" not in tables:
            return None
        caption = "Greedy continuations with the first seed's words. None was picked or left out."
        return Section("Generation", [Table(in_words(tables["generations"]), caption)])
