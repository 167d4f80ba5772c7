"""A model, and the options that say how it is given text."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from wuglab.engine.loading import load
from wuglab.errors import WuglabError
from wuglab.models.frames import Frame
from wuglab.scoring.arguments import ModelLike, WordsLike
from wuglab.scoring.options import check_pll
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.tables import names_file, read_table, with_names
from wuglab.store.values import Words, load_words

_KEPT_TOKENS = 2**19


def table_from(given: Any, layouts: Any, renamed: Mapping[str, str] | None) -> Any:
    """What was given, or the table in the file that it names."""
    return read_table(given, with_names(layouts, renamed)) if names_file(given) else given


class Reader:
    """How a model is given text. The options are described in `wuglab.score`.

    An option that the model has no use for is refused, unless one of the `kinds` of model that are scored
    beside it has.
    """

    def __init__(
        self,
        model: ModelLike,
        kinds: Collection[str] = (),
        /,
        *,
        start: str = "auto",
        chat: str | None = None,
        separator: str | None = None,
        columns: Mapping[str, str] | None = None,
        words: WordsLike | None = None,
        pll: str = "word",
        device: str = "auto",
        dtype: str = "auto",
    ) -> None:
        check_pll(pll)
        if not isinstance(separator, str | None):
            raise WuglabError(f"The separator is {separator!r}. Give it as text, such as ' '.")
        if not isinstance(words, Words | str | Path | None):
            raise WuglabError("Give words= what learn() returned, or the file that it was saved in.")
        self.frame = Frame(start, chat)
        self.words = load_words(words) if isinstance(words, str | Path) else words
        self.model = load(model, device=device, dtype=dtype)
        self.separator, self.renamed, self.pll = separator, columns, pll
        self.vectors = self.model.vectors(self.words)
        self.names = self.words.names if self.words else ()
        self.variants = len(self.words.seeds) if self.words else 1
        self.room = _KEPT_TOKENS
        """How many more tokens may be kept from the checking of tables, to spare tokenising them again."""
        self.surveyed_tokens = 0
        """The most tokens that the model must compute for the tables checked so far."""
        self._refuse_unused({self.model.kind, *kinds})

    def _refuse_unused(self, kinds: Collection[str]) -> None:
        name, named = self.model.name, self.renamed or ()
        if "masked" not in kinds and (self.pll != "word" or "suffix" in named):
            option = "pll" if self.pll != "word" else "A suffix"
            raise WuglabError(f"{option} is for masked models, and {name} is not one. Leave it out.")
        if self.frame.start == "none" and "causal" not in kinds and "vision" not in kinds:
            raise WuglabError(f"{name} is always fed its own start tokens. Leave the start on auto.")
        if self.frame.chat is not None and "chat" in named:
            raise WuglabError("There is a chat prompt for all rows, and a column of them. Give only one.")

    def table(self, table: Any, layouts: Any) -> Columns:
        """A table, or the file of one whose header has one of the `layouts`."""
        return Columns(table_from(table, layouts, self.renamed), self.renamed)
