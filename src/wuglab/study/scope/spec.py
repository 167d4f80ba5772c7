"""The study file of a scope study."""

from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from wuglab.errors import WuglabError, suggest
from wuglab.stimuli.files import read_toml
from wuglab.stimuli.scope import Language, cross
from wuglab.stimuli.templates import slots_of
from wuglab.stimuli.validation import Strict, validated
from wuglab.study.spec import Locate, Sample, Several, Study, folder_for

_BUNDLED = Path(__file__).parents[1] / "bundled" / "scope"
_NOTES_SIZE = (5, 5, 4)


class Lexicon(Strict):
    """Keys into each language's nouns and verbs. A verb's tag says if one agent or many is more plausible."""

    subjects: list[str] = Field(min_length=3)
    objects: list[str] = Field(min_length=3)
    verbs: dict[str, Literal["one", "many"]] = Field(min_length=3)


class Steering(Strict):
    """`alphas` are multiples of the distance between the two classes' means."""

    alphas: Several[float] = Field(default=[-4, -2, -1, 1, 2, 4], min_length=2)
    positions: Several[Literal["stop", "opening"]] = Field(default=["stop", "opening"], min_length=1)
    items: int = Field(default=20, ge=2)
    development_items: int = Field(default=8, ge=1)
    random: int = Field(default=5, ge=1)


class Spec(Study):
    languages: Several[str] = Field(min_length=1)
    script: str = ""
    inverse: dict[str, Literal["one", "many"]] = Field(min_length=1)
    size: Literal["large", "notes"] = "large"
    items: int = Field(default=160, ge=10)
    analyses: Several[Literal["behaviour", "choice", "directions", "steering"]] = [
        "behaviour",
        "choice",
        "directions",
        "steering",
    ]
    labels: Several[Literal["preference", "controls", "shuffled"]] = Field(
        default=["preference", "controls"], min_length=1
    )
    min_class: int = Field(default=5, ge=2)
    skip_unread: bool = True
    lexicon: Lexicon
    steering: Steering = Steering()
    masked_steering: Steering = Steering(alphas=[-4, -1, 1, 4], items=8, development_items=3, random=3)
    language_files: dict[str, Language]

    @classmethod
    def with_files(cls, data: dict[str, Any], locate: Locate) -> dict[str, Any]:
        """A language is `CODE.toml` or `CODE.SCRIPT.toml`, beside the study file or else bundled."""
        codes = data.get("languages", [])
        folders = dict.fromkeys([folder_for(locate, "languages"), locate[""], _BUNDLED])
        found, script = {}, data.get("script", "")
        codes = [code.strip() for code in codes.split(",")] if isinstance(codes, str) else codes
        for code in filter(None, codes if isinstance(codes, list) else []):
            names = [f"{code}.{script}.toml", f"{code}.toml"]
            file = next(
                (folder / name for folder in folders for name in names if (folder / name).is_file()), None
            )
            if file is None:
                raise WuglabError(
                    f"There is no file for the language '{code}'. Write {code}.toml beside the study file."
                )
            found[code] = validated(Language, read_toml(file), str(file))
        if script not in ("", "simplified") and not any(
            any(folder.glob(f"*.{script}.toml")) for folder in folders
        ):
            raise WuglabError(
                f"No language has a file for the script '{script}'. Use simplified or traditional."
            )
        return data | {"language_files": found}

    def stimuli(self) -> dict[str, Any]:
        return {"lexicon": self.lexicon, **self.language_files}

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
                for slot in {
                    slot for _, frame in language.constructions[construction] for slot in slots_of(frame)
                }:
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


def samples(study: Spec) -> list[Sample]:
    item, shown = study.item_table().iloc[0], []
    for code, language in study.language_files.items():
        for construction in study.inverse:
            texts = language.realise(construction, item)
            for sentence, reading in (("sentence", "one"), ("control_one", "one"), ("control_many", "many")):
                text = (
                    texts[sentence] + language.stop + language.separator + texts["opening"] + texts[reading]
                )
                shown.append(Sample(f"{code}, {construction}, {sentence}", text))
    return shown
