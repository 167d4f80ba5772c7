"""The tables of a contrast's study file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from wuglab.sources.files import ImageFile
from wuglab.stimuli.drawing import MAX_COUNT
from wuglab.stimuli.validation import Several, Strict


class Feature(Strict):
    """`slot` has the feature, `target` agrees with it, and the `opposite` lists take another level. The list
    `placebo` has real words for the slot that differ in something else, and must not pass the test."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    levels: list[str] = Field(min_length=2, max_length=12)
    slot: str
    target: str = ""
    opposite: list[str] = []
    held_out: list[str] = []
    placebo: str = ""
    single_tokens: bool = True


class NewWords(Strict):
    """`names` has a word for each level, or several such sets one after another."""

    names: tuple[str, ...]
    anchors: list[str] = []
    reference: list[str] = []
    prompts: list[str] = []


class LanguageCue(Strict):
    sentences: list[str] = Field(min_length=2)
    development: list[str] = []
    development_size: int = Field(default=280, ge=2)


class PictureSet(Strict):
    """Drawn pictures, or the user's `files`, which the key `folder` lists."""

    draw: Literal["creatures", "objects", "heap"] = "creatures"
    count: Several[int] = Field(default=[1], min_length=1)
    files: list[ImageFile] = []

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if not all(1 <= count <= MAX_COUNT for count in self.count):
            raise ValueError(f"a count must be from 1 to {MAX_COUNT}.")
        return self


class VisionCue(Strict):
    """With `own_captions`, each word gets the next `captions_per_word` captions, not the same ones."""

    prompt: str = "Caption this image."
    images: int = Field(default=24, ge=2)
    most_images: int | None = Field(default=None, ge=2)
    development_images: int = Field(default=8, ge=2)
    captions_per_word: int = Field(default=15, ge=1)
    own_captions: bool = False
    captions: list[str] = Field(min_length=1)
    pictures: dict[str, PictureSet]
