"""The study file of a contrast."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wuglab.learning.recipe import Recipe, named_recipe
from wuglab.stimuli.drawing import MAX_COUNT
from wuglab.stimuli.templates import Design, Split, entry_of, expand, fill, regions_of, slots_of
from wuglab.stimuli.validation import Strict
from wuglab.store.values import Component
from wuglab.study.contrast.checks import check
from wuglab.study.contrast.sources import with_files
from wuglab.study.spec import Locate, Sample, Several, Study

Analysis = Literal["behaviour", "movement", "sweep", "generation", "mechanisms"]


class Contrast(Strict):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    levels: tuple[str, str]
    slot: str
    target: str
    opposite: list[str] = []
    held_out: list[str] = []
    single_tokens: bool = True


class Template(BaseModel):
    """Every key but `text` is a factor."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, int | str]
    text: str

    @property
    def factors(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class NewWords(Strict):
    names: tuple[str, str]
    anchors: list[str] = []
    reference: list[str] = []
    prompts: list[str] = []


class Language(Strict):
    sentences: list[str] = Field(min_length=2)
    development: list[str] = Field(min_length=2)
    development_size: int = Field(default=280, ge=2)


class ImageFile(Strict):
    path: str
    digest: str


class Pictures(Strict):
    """Drawn pictures, or the user's `files`, which the key `folder` lists."""

    draw: Literal["creatures", "objects", "heap"] = "creatures"
    count: Several[int] = Field(default=[1], min_length=1)
    files: list[ImageFile] = []

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if not all(1 <= count <= MAX_COUNT for count in self.count):
            raise ValueError(f"a count must be from 1 to {MAX_COUNT}.")
        return self


class Vision(Strict):
    prompt: str = "Caption this image."
    images: int = Field(default=24, ge=2)
    development_images: int = Field(default=8, ge=2)
    captions_per_word: int = Field(default=15, ge=1)
    captions: list[str] = Field(min_length=1)
    pictures: dict[str, Pictures]


class Mechanisms(Strict):
    """Where a key is None, the recipe decides."""

    methods: Several[
        Literal["das", "diffmean", "probe", "pca", "kmeans", "lda", "atp", "whole", "random"]
    ] = Field(default=["das", "diffmean", "probe", "atp", "whole", "random"], min_length=1)
    layers: Several[int] | None = None
    seeds: int | None = Field(default=None, ge=1)
    train_items: int = Field(default=700, ge=2)
    development_items: int = Field(default=100, ge=1)
    test_items: int = Field(default=700, ge=1)
    das_steps: int = Field(default=200, ge=1)
    das_batch: int = Field(default=1, ge=1)
    das_rate: float = Field(default=5e-3, gt=0)
    push: float | None = Field(default=None, gt=0)
    tops: Several[int] = Field(default=[8, 16, 32, 64, 128], min_length=1)
    components: Several[Component] = Field(default=["mlp_post", "mlp_pre", "heads", "residual"], min_length=1)
    equivalence: float = Field(default=0.5, gt=0)


class Spec(Study):
    recipe: Literal["matched", "paper"] = "matched"
    seeds: int = Field(default=20, ge=1, le=10_000)
    cues: Several[Literal["language", "vision"]] = []
    analyses: Several[Analysis] = Field(default=["behaviour"], min_length=1)
    chat: str = "Complete the sentence."
    pool: int = Field(default=700, ge=1, le=100_000)
    items: int = Field(default=700, ge=1)
    contrast: Contrast
    templates: list[Template] = Field(min_length=1)
    lexicon: dict[str, list[str]]
    words: NewWords | None = None
    language: Language | None = None
    vision: Vision | None = None
    learning: dict[str, Any] = {}
    mechanisms: Mechanisms = Mechanisms()

    @classmethod
    def with_files(cls, data: dict[str, Any], locate: Locate) -> dict[str, Any]:
        return with_files(data, locate)

    def stimuli(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("templates", "lexicon", "words", "language", "vision")}

    @property
    def design(self) -> Design:
        c = self.contrast
        return Design(c.slot, c.target, c.opposite, c.held_out, self.lexicon, bool(self.cues))

    @property
    def splits(self) -> list[Split]:
        return ["test", "train", "development"] if "mechanisms" in self.analyses else ["test"]

    def recipe_for(self, cue: str) -> Recipe:
        return named_recipe(self.recipe, cue == "vision", self.learning, "in [learning]")

    def sentences(self, held_out: bool) -> list[str]:
        """The language cue's exposures, with any slots filled."""
        assert self.language
        given = self.language.development if held_out else self.language.sentences
        lists = {name: [entry_of(entry) for entry in entries] for name, entries in self.lexicon.items()}
        return expand(given, lists, self.language.development_size if held_out else len(given))

    def captions(self) -> list[list[str]]:
        """Each word's captions."""
        assert self.vision and self.words
        captions, size = self.vision.captions, self.vision.captions_per_word
        second = captions[size : 2 * size] if self.recipe == "paper" else []
        return [
            [fill(c, {"word": name}) for c in own]
            for name, own in zip(self.words.names, (captions[:size], second or captions[:size]))
        ]

    def causal_templates(self) -> list[Template]:
        """Those in which the target follows the slot, so that an edit can reach it."""
        slot, target = self.contrast.slot, self.contrast.target
        return [t for t in self.templates if slots_of(t.text).index(slot) < slots_of(t.text).index(target)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check(self)
        return self


def regions_before(template: str, target: str) -> dict[str, str]:
    regions = regions_of(template)
    return {name: regions[name] for name in list(regions)[: list(regions).index(target)]}


def samples(study: Spec) -> list[Sample]:
    design, names = study.design, study.words.names if study.words and study.cues else ()
    shown = []
    for template in study.templates:
        label = ", ".join(f"{name} {value}" for name, value in template.factors.items()) or "test"
        item = design.draw(template.text, design.lists("test"), 3)[-1]
        shown += [(f"{label}, good", design.pair(template.text, item, 0)[0])]
        shown += [(f"{label}, bad", design.pair(template.text, item, 1, names[1] if names else None)[1])]
    if "language" in study.cues:
        shown += [("exposure", sentence) for sentence in study.sentences(False)[:2]]
    if "vision" in study.cues:
        shown += [("caption", captions[0]) for captions in study.captions()]
    return [Sample(label, text, study.chat or None, names) for label, text in shown]
