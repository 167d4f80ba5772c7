"""Berko's test: where a prompt calls for one level's word, is that the word that the model gives?"""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import pandas as pd

from wuglab.analyses.base import Analysis, Context, Tables
from wuglab.analyses.behaviour import Behaviour
from wuglab.analyses.learning import require_new_words, words_by_seed
from wuglab.errors import WuglabError
from wuglab.findings import Finding
from wuglab.jobs import Cost, Job
from wuglab.report.page import Section
from wuglab.sources.base import StimulusSource, chat_for
from wuglab.sources.contrast import Contrast
from wuglab.sources.items import ItemSet, Roles, sampled_words
from wuglab.stimuli.templates import Entry, fill, slots_of
from wuglab.stimuli.text import join

_REAL_WORDS = 12


class Production(Analysis):
    """Gives the tables `production`, `production_by_prompt` and `production_by_item`.

    Attributes:
        prompts: For each level, equally many texts that call for its word next. The n-th of each are one
            item. Another level's name in braces stands for its word: "Here is one {sg}. Now two".
    """

    prompts: dict[str, list[str]] = {}

    requires: ClassVar[tuple[str, ...]] = ("behaviour",)
    sources: ClassVar[tuple[type[StimulusSource], ...]] = (Contrast,)
    columns: ClassVar[tuple[str, ...]] = (*Behaviour.columns, "mentioned")

    def prompts_for(self, stimuli: Contrast) -> list[tuple[str, ...]]:
        """Each item's prompts. A study that extends one with other levels has inherited none for its own."""
        given = (map(str.strip, self.prompts.get(level, [])) for level in stimuli.contrast.levels)
        return list(zip(*given))

    def check(self, stimuli: Contrast) -> None:
        require_new_words(stimuli, "production")
        assert stimuli.words
        levels = stimuli.contrast.levels
        counts = {level: len(self.prompts.get(level, [])) for level in levels}
        if len(set(counts.values())) > 1:
            found = ", ".join(f"{count} for {level}" for level, count in counts.items())
            raise WuglabError(f"'production.prompts' has {found}. Give each level equally many.")
        seen = set()
        for prompt in (prompt for item in self.prompts_for(stimuli) for prompt in item):
            if not prompt or prompt in seen:
                raise WuglabError(f"'production.prompts' has '{prompt}' twice, or empty. Let each differ.")
            if set(slots_of(prompt)) - set(levels) or any(name in prompt for name in stimuli.words.names):
                marks = " or ".join(f"{{{level}}}" for level in levels)
                raise WuglabError(
                    f"'production.prompts' has '{prompt}'. End it just before the word, and write any "
                    f"earlier mention as {marks}, so that real words can stand there too."
                )
            seen.add(prompt)
        for item in self.prompts_for(stimuli):
            for level, prompt in zip(levels, item):
                if level in slots_of(prompt):
                    raise WuglabError(
                        f"'production.prompts.{level}' has '{prompt}', whose answer could be copied. Mention "
                        "only another level's word."
                    )
                if bool(slots_of(prompt)) != bool(slots_of(item[0])):
                    raise WuglabError(
                        f"'production.prompts' pairs '{item[0]}' with '{prompt}', and only one mentions a "
                        "word. List each level's prompts in the same order."
                    )

    def _items(self, context: Context, words: list[tuple[int, Entry]], real: bool) -> ItemSet:
        """An item for each of some prompts' numbers, with the forms of a word."""
        feature, prompts = context.stimuli.contrast, self.prompts_for(context.stimuli)
        texts, conditions = [], []
        for number, forms in words:
            for level, prompt, form in zip(feature.levels, prompts[number], forms):
                before = fill(prompt, dict(zip(feature.levels, forms)))
                texts.append((before, join([before, form])[0].removeprefix(before)))
                mentioned = any(map(slots_of, prompts[number]))
                conditions.append({"template": 0, "mentioned": mentioned, feature.name: level})
        entries = sampled_words({feature.slot: ["/".join(forms) for _, forms in words]} if real else {})
        clusters = pd.DataFrame({"item": [number for number, _ in words], **entries})
        return ItemSet(
            pd.DataFrame(texts, columns=[f"before {feature.slot}", feature.slot]),
            pd.DataFrame(conditions),
            clusters.loc[clusters.index.repeat(len(feature.levels))].reset_index(drop=True),
            chat=chat_for(context.tokens, context.stimuli.chat),
            roles=Roles(feature.name, tuple(feature.levels), (feature.slot,), feature.slot),
        )

    def jobs(self, context: Context) -> Iterator[Job]:
        from wuglab.analyses.production.jobs import test_production

        stimuli, size = context.stimuli, len(context.stimuli.contrast.levels)
        numbers, names = range(len(self.prompts_for(stimuli))), stimuli.words.names
        if not numbers:
            return
        entries = stimuli.lists("test", context.tokens)[stimuli.contrast.slot][:_REAL_WORDS]
        real = self._items(context, [(n, entry) for entry in entries for n in numbers], real=True)
        new = self._items(context, [(n, names[n * size % len(names) :][:size]) for n in numbers], real=False)
        for seed, learned in [(0, {}), *enumerate(words_by_seed(context))]:
            items = new if learned else real
            given = {"items": items, "target_only": context.model.kind == "masked"}
            cost = Cost(8 * len(items) * max(len(learned), 1))
            yield self.job(context, test_production, given, needs=learned, labels={"seed": seed}, cost=cost)

    def summarise(self, tables: Tables) -> Mapping[str, pd.DataFrame]:
        from wuglab.analyses.production.inference import summarise

        return summarise(self, tables)

    def findings(self, tables: Tables) -> Iterable[Finding]:
        from wuglab.analyses.production.inference import findings

        return findings(self, tables)

    def section(self, tables: Tables) -> Section:
        from wuglab.analyses.production.section import section

        return section(tables)
