"""What every source of stimuli provides."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.page import Section, Table
from wuglab.sources.files import Folders
from wuglab.sources.items import ItemSet
from wuglab.stimuli.templates import Split
from wuglab.stimuli.validation import Strict

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens

_EXAMPLES = 8


class Example(NamedTuple):
    """A text for `wuglab check` to show, with its chat prompt and the new words that it may hold."""

    label: str
    text: str
    chat: str | None = None
    names: tuple[str, ...] = ()


def chat_for(tokens: "Tokens | None", prompt: str) -> str | None:
    """A study asks for a chat frame wherever the model has one."""
    return prompt if prompt and (tokens is None or tokens.has_chat) else None


def required_chat(tokens: "Tokens | None", prompt: str) -> str | None:
    """A prompt that is no default is part of the stimuli, so a model that cannot take it is refused."""
    if prompt and not chat_for(tokens, prompt):
        raise WuglabError("The study has a chat prompt, and a model has no chat template. Drop one of them.")
    return prompt or None


class StimulusSource(Strict):
    """A study's stimuli. Its fields are keys at the top of the study file."""

    default_analyses: ClassVar[tuple[str, ...]] = ("effects",)
    growing: ClassVar[tuple[str, ...]] = ()
    """Keys that add to a run without making it another study."""

    incidental: ClassVar[tuple[str, ...]] = ()
    """Keys that change no result."""

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        """The study's settings, with the contents of the files that they name."""
        return data

    @classmethod
    def preset(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        """Values for any keys of the study that the user leaves out."""
        return {}

    def levels(self) -> dict[str, list[Any]]:
        """Each factor's levels, in order."""
        raise NotImplementedError

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        """The stimuli for a model with this tokenizer. A source that draws items draws `at_least` so many,
        from the words that it keeps for this `split`."""
        raise NotImplementedError

    def implied_analyses(self) -> list[str]:
        """Those that run whether or not they are listed."""
        return []

    def identity(self) -> dict[str, Any]:
        """What makes these stimuli the ones that they are. The order of a table's keys does not count."""
        return {key: value for key, value in self if key not in (*self.growing, *self.incidental)}

    def design(self) -> Any:
        """What runs must share for their tables to be compared."""
        return self.levels()

    def tables(self, tokens: "Tokens", sets: Sequence[ItemSet]) -> dict[str, pd.DataFrame]:
        """Tables about the stimuli as one model gets them, given its test `sets`."""
        first = [
            items.rows((items.clusters["item"] == items.clusters["item"][0]).to_numpy()) for items in sets
        ]
        shown = [items.conditions.assign(sentence=items.sentences()) for items in first]
        return {"examples": pd.concat(shown, ignore_index=True)}

    def remarks(self, tokens: "Tokens") -> list[str]:
        """What `wuglab check` says of the stimuli."""
        sets = self.item_sets(tokens)
        factors = "; ".join(f"{name}: {', '.join(map(str, own))}" for name, own in self.levels().items())
        return [f"{sum(map(len, sets))} sentences. {factors}".strip()]

    def examples(self) -> list[Example]:
        return [
            Example(", ".join(map(str, condition)) or "stimulus", sentence, items.chat)
            for items in (each.rows(slice(_EXAMPLES)) for each in self.item_sets(None))
            for condition, sentence in zip(items.conditions.to_numpy().tolist(), items.sentences())
        ]

    def section(self, tables: Mapping[str, pd.DataFrame]) -> Section:
        """The report's account of the stimuli."""
        if "examples" not in tables:
            return Section("Stimuli", [])
        shown = tables["examples"].drop(columns="model").drop_duplicates()
        return Section("Stimuli", [Table(shown, "The first item, in each of its conditions.")])
