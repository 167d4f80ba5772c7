"""The study file of a contrast."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wuglab.errors import suggest
from wuglab.learning.recipe import Recipe, named_recipe
from wuglab.stimuli.drawing import MAX_COUNT
from wuglab.stimuli.templates import Design, Split, entry_of, expand, fill, list_of, regions_of, slots_of
from wuglab.stimuli.text import word_in
from wuglab.stimuli.validation import Strict
from wuglab.study.contrast.sources import with_files
from wuglab.study.spec import Locate, Several, Study

Analysis = Literal["behaviour", "movement", "sweep", "generation", "mechanisms"]
Component = Literal["residual", "heads", "mlp_pre", "mlp_post"]
_OUR_COLUMNS = {
    "model",
    "condition",
    "seed",
    "item",
    "template",
    "method",
    "layer",
    "cue",
    "odds",
    "accuracy",
    "swap_accuracy",
    "component",
    "top",
    "mean",
    "low",
    "high",
    "n",
    "measure",
    "level",
    "sentence",
}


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
    development_size: int = Field(280, ge=2)


class ImageFile(Strict):
    path: str
    digest: str


class Pictures(Strict):
    """Drawn pictures, or the user's `files`, which the key `folder` lists."""

    draw: Literal["creatures", "objects", "heap"] = "creatures"
    count: Several[int] = Field([1], min_length=1)
    files: list[ImageFile] = []

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if not all(1 <= count <= MAX_COUNT for count in self.count):
            raise ValueError(f"a count must be from 1 to {MAX_COUNT}.")
        return self


class Vision(Strict):
    prompt: str = "Caption this image."
    images: int = Field(24, ge=2)
    development_images: int = Field(8, ge=2)
    captions_per_word: int = Field(15, ge=1)
    captions: list[str] = Field(min_length=1)
    pictures: dict[str, Pictures]


class Mechanisms(Strict):
    """Where a key is None, the recipe decides."""

    methods: Several[
        Literal["das", "diffmean", "probe", "pca", "kmeans", "lda", "atp", "whole", "random"]
    ] = Field(["das", "diffmean", "probe", "atp", "whole", "random"], min_length=1)
    layers: Several[int] | None = None
    seeds: int | None = Field(None, ge=1)
    train_items: int = Field(700, ge=2)
    development_items: int = Field(100, ge=1)
    test_items: int = Field(700, ge=1)
    das_steps: int = Field(200, ge=1)
    das_batch: int = Field(1, ge=1)
    das_rate: float = Field(5e-3, gt=0)
    push: float | None = Field(None, gt=0)
    tops: Several[int] = Field([8, 16, 32, 64, 128], min_length=1)
    components: Several[Component] = Field(["mlp_post", "mlp_pre", "heads", "residual"], min_length=1)
    equivalence: float = Field(0.5, gt=0)


class Spec(Study):
    recipe: Literal["matched", "paper"] = "matched"
    seeds: int = Field(20, ge=1, le=10_000)
    cues: Several[Literal["language", "vision"]] = []
    analyses: Several[Analysis] = Field(["behaviour"], min_length=1)
    chat: str = "Complete the sentence."
    pool: int = Field(700, ge=1, le=100_000)
    items: int = Field(700, ge=1)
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
        self._check_lexicon()
        self._check_templates()
        if self.cues:
            self._check_exposures()
        elif needy := {"movement", "sweep", "generation"} & set(self.analyses):
            raise ValueError(
                f"the analysis '{min(needy)}' is about new words. Give the study 'cues', or drop it."
            )
        return self

    def _check_lexicon(self) -> None:
        c = self.contrast
        if len(set(c.levels)) < 2 or c.slot == c.target or c.name in _OUR_COLUMNS:
            raise ValueError(
                "[contrast] needs two different levels, a slot that is not the target, and a name of its own."
            )
        for name in (c.slot, c.target, *c.opposite, *c.held_out):
            if name not in self.lexicon:
                raise ValueError(
                    f"[contrast] names the list '{name}', which [lexicon] lacks. "
                    f"{suggest(name, self.lexicon)}"
                )
        lists = {
            f"lexicon.{name}": (entries, name in (c.slot, c.target, *c.opposite))
            for name, entries in self.lexicon.items()
        }
        if self.words:
            lists |= {
                "words.anchors": (self.words.anchors, True),
                "words.reference": (self.words.reference, True),
            }
        for key, (entries, paired) in lists.items():
            for entry, count in Counter(entries).items():
                forms = entry_of(entry)
                if not all(forms) or len(forms) > 2 or (paired and len(set(forms)) < 2) or count > 1:
                    shape = (
                        f"once, as '{'/'.join(c.levels)}' with two different forms"
                        if paired
                        else "once, with one form or two"
                    )
                    raise ValueError(f"'{key}' has the entry '{entry}'. Write each entry {shape}.")
        for split in self.splits:
            for name, entries in self.design.lists(split).items():  # type: ignore[assignment]
                if not entries:
                    raise ValueError(
                        f"'lexicon.{name}' has no entry left for {split} items. A held-out list needs at "
                        "least 4."
                    )

    def _check_templates(self) -> None:
        c, factors = self.contrast, [t.factors for t in self.templates]
        for number, template in enumerate(self.templates, 1):
            slots = slots_of(template.text)
            if slots.count(c.slot) != 1 or slots.count(c.target) != 1:
                raise ValueError(f"template {number} needs {{{c.slot}}} and {{{c.target}}}, once each.")
            for slot in slots:
                if list_of(slot) not in self.lexicon:
                    raise ValueError(
                        f"template {number} has the slot {{{slot}}}, which [lexicon] lacks. "
                        f"{suggest(slot, self.lexicon)}"
                    )
            for name in template.factors.keys() ^ factors[0].keys():
                raise ValueError(
                    f"the factor '{name}' is in only some templates (see template {number}). Give all the "
                    "same keys."
                )
            for name in template.factors:
                if name in _OUR_COLUMNS or not name.isidentifier():
                    raise ValueError(f"a factor cannot be called '{name}'. Rename it.")
                if type(template.factors[name]) is not type(factors[0][name]):
                    raise ValueError(
                        f"the factor '{name}' is a number in some templates and text in others. Choose one."
                    )
        if "mechanisms" in self.analyses and not self.causal_templates():
            raise ValueError(
                f"mechanisms need a template in which {{{c.target}}} follows {{{c.slot}}}. Add one, or drop "
                "them."
            )

    def _check_exposures(self) -> None:
        needed = {
            "words",
            *self.cues,
            *(["language"] if any(self.recipe_for(cue).stopping == "pairs" for cue in self.cues) else []),
        }
        for table in sorted(needed):
            if getattr(self, table) is None:
                raise ValueError(f"the cues {self.cues} need a [{table}] table. Add it, or change 'cues'.")
        assert self.words
        names = self.words.names
        if len(set(names)) < 2 or not all(name[:1] == "[" and name[-1:] == "]" for name in names):
            raise ValueError("'words.names' needs two different names in square brackets, such as '[wug]'.")
        if self.language and "language" in needed:
            for key in ("sentences", "development"):
                given = getattr(self.language, key)
                taught = Counter(
                    word_in(text, names, f"'language.{key}', entry {n}") for n, text in enumerate(given, 1)
                )
                if min(taught[0], taught[1]) < 2:
                    raise ValueError(
                        f"'language.{key}' needs at least two sentences for each of {', '.join(names)}."
                    )
                for slot in (
                    slot for text in given for slot in slots_of(text) if list_of(slot) not in self.lexicon
                ):
                    raise ValueError(f"'language.{key}' has the slot {{{slot}}}, which [lexicon] lacks.")
            kept = Counter(word_in(text, names, "") for text in self.sentences(True))
            if min(kept[0], kept[1]) < 2:
                raise ValueError(
                    "'language.development_size' leaves a word with fewer than two sentences. Raise it."
                )
        if self.vision and "vision" in self.cues:
            for number, caption in enumerate(self.vision.captions, 1):
                if slots_of(caption) != ["word"] or any(name in caption for name in names):
                    raise ValueError(
                        f"'vision.captions', entry {number}: the exposure '{caption}' needs {{word}}, once, "
                        "for the new word."
                    )
            if set(self.vision.pictures) != set(self.contrast.levels):
                raise ValueError(
                    f"'vision.pictures' needs one entry for each level: {', '.join(self.contrast.levels)}."
                )
            first, second = (pictures.files or pictures for pictures in self.vision.pictures.values())
            if first == second:
                raise ValueError("'vision.pictures' are the same for both levels. Make them differ.")


def regions_before(template: str, target: str) -> dict[str, str]:
    regions = regions_of(template)
    return {name: regions[name] for name in list(regions)[: list(regions).index(target)]}


def samples(study: Spec) -> list[tuple[str, str, str | None, tuple[str, ...]]]:
    """Texts to show, each with a label, its chat prompt and the new words in it."""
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
    return [(label, text, study.chat or None, names) for label, text in shown]
