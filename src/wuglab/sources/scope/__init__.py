"""Stimuli for the scope study: the same items in several languages and constructions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from wuglab.errors import WuglabError, suggest
from wuglab.report.page import Section, Table
from wuglab.sources.base import Example, StimulusSource
from wuglab.sources.files import Folders, folder_for
from wuglab.sources.items import ItemSet
from wuglab.sources.scope.languages import READINGS, Cell, Language, cross
from wuglab.stimuli.files import read_toml
from wuglab.stimuli.templates import Split, slots_of
from wuglab.stimuli.validation import Several, Strict, validated

if TYPE_CHECKING:
    from wuglab.models.tokens import Tokens

_BUNDLED = Path(__file__).parents[2] / "study" / "bundled" / "scope"
_NOTES_SIZE = (5, 5, 4)


class Lexicon(Strict):
    """Keys into each language's nouns and verbs. A verb's tag says if one agent or many is more plausible."""

    subjects: list[str] = Field(min_length=3)
    objects: list[str] = Field(min_length=3)
    verbs: dict[str, Literal["one", "many"]] = Field(min_length=3)


class Scope(StimulusSource):
    """`inverse` names each construction, and the continuation that gives its inverse reading."""

    languages: Several[str] = Field(min_length=1)
    script: str = ""
    inverse: dict[str, Literal["one", "many"]] = Field(min_length=1)
    size: Literal["large", "notes"] = "large"
    items: int = Field(default=160, ge=10)
    lexicon: Lexicon
    language_files: dict[str, Language]

    default_analyses: ClassVar[tuple[str, ...]] = ("scope", "readings", "choice", "directions", "steering")

    @classmethod
    def with_files(cls, data: dict[str, Any], folders: Folders) -> dict[str, Any]:
        """A language is `CODE.toml` or `CODE.SCRIPT.toml`, beside the study file or else bundled."""
        codes = data.get("languages", [])
        places = dict.fromkeys([folder_for(folders, "languages"), folders[""], _BUNDLED])
        found, script = {}, data.get("script", "")
        codes = [code.strip() for code in codes.split(",")] if isinstance(codes, str) else codes
        for code in filter(None, codes if isinstance(codes, list) else []):
            names = [f"{code}.{script}.toml", f"{code}.toml"]
            file = next(
                (folder / name for folder in places for name in names if (folder / name).is_file()), None
            )
            if file is None:
                raise WuglabError(
                    f"There is no file for the language '{code}'. Write {code}.toml beside the study file."
                )
            found[code] = validated(Language, read_toml(file), str(file))
        if script not in ("", "simplified") and not any(
            any(folder.glob(f"*.{script}.toml")) for folder in places
        ):
            raise WuglabError(
                f"No language has a file for the script '{script}'. Use simplified or traditional."
            )
        return data | {"language_files": found}

    def item_table(self) -> pd.DataFrame:
        subjects, objects, verbs = self.lexicon.subjects, self.lexicon.objects, self.lexicon.verbs
        if self.size == "notes":
            a, b, c = _NOTES_SIZE
            return cross(subjects[:a], objects[:b], dict(list(verbs.items())[:c]), None)
        return cross(subjects, objects, verbs, self.items)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        roles = {
            "subject": self.lexicon.subjects,
            "object": self.lexicon.objects,
            "verb": list(self.lexicon.verbs),
        }
        for code, language in self.language_files.items():
            if sorted(slots_of(language.question)) != ["a", "b", "sentence"]:
                raise ValueError(f"the question of '{code}' needs {{sentence}}, {{a}} and {{b}}, once each.")
            for construction in self.inverse:
                if construction not in language.constructions:
                    raise ValueError(f"the language '{code}' lacks [constructions.{construction}]. Add it.")
                for slot in {slot for text in language.templates(construction) for slot in slots_of(text)}:
                    role, _, form = slot.partition(".")
                    if role not in roles:
                        raise ValueError(
                            f"the language '{code}' has the slot {{{slot}}}. {suggest(role, roles)}"
                        )
                    for word in roles[role]:
                        if form not in (language.verbs if role == "verb" else language.nouns).get(word, ()):
                            raise ValueError(
                                f"the language '{code}' has no form '{form}' for '{word}'. Add it to its "
                                "file."
                            )
        return self

    def cells(self) -> list[Cell]:
        items = self.item_table().to_dict("records")
        return [
            Cell(code, self.language_files[code], construction, inverse, items)
            for code in self.languages
            for construction, inverse in self.inverse.items()
        ]

    def levels(self) -> dict[str, list[Any]]:
        return {
            "language": self.languages,
            "construction": list(self.inverse),
            "context": ["ambiguous", "surface control", "inverse control"],
            "reading": list(READINGS),
        }

    def item_sets(self, tokens: "Tokens | None", split: Split = "test", at_least: int = 0) -> list[ItemSet]:
        return [cell.item_set(cell.texts()) for cell in self.cells()]

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"lexicon": [self.lexicon, list(self.lexicon.verbs)]}

    def design(self) -> Any:
        return self.inverse

    def tables(self, tokens: "Tokens", sets: Sequence[ItemSet]) -> dict[str, pd.DataFrame]:
        return {}

    def remarks(self, tokens: "Tokens") -> list[str]:
        return [
            f"{len(self.item_table())} items in each of {len(self.inverse)} constructions and "
            f"{len(self.languages)} languages"
        ]

    def _first_item(self) -> pd.DataFrame:
        sets = [cell.item_set(cell.texts().head(1)) for cell in self.cells()]
        return pd.concat(items.conditions.assign(text=items.sentences()) for items in sets)

    def examples(self) -> list[Example]:
        rows = self._first_item().query("reading == 'inverse'").to_numpy().tolist()
        return [Example(", ".join(row[:3]), row[-1]) for row in rows]

    def section(self, tables: Mapping[str, pd.DataFrame]) -> Section:
        caption = f"One of the {len(self.item_table())} items, as the notes' measures have it."
        return Section("Stimuli", [Table(self._first_item(), caption)])
