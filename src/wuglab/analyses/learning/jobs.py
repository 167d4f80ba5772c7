"""The jobs that teach new words."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from PIL import Image

from wuglab.analyses.learning.words import words_in
from wuglab.engine.model import Model
from wuglab.learning.adam import best_rate
from wuglab.learning.adam import sweep as sweep_runs
from wuglab.learning.background import background_states
from wuglab.learning.evidence import Evidence
from wuglab.learning.exposures import Exposures, encode_exposures
from wuglab.learning.places import Places
from wuglab.learning.recipe import Recipe
from wuglab.learning.space import Space
from wuglab.learning.training import train
from wuglab.models.frames import Frame
from wuglab.models.pictures import open_image
from wuglab.sources.contrast.parts import PictureSet
from wuglab.stimuli.drawing import draw
from wuglab.stimuli.templates import entry_of
from wuglab.store.results import Result


@dataclass(frozen=True)
class ExposureSet:
    """Sentences; or for each word its captions, and for each level the numbers of its pictures."""

    names: tuple[str, ...]
    levels: int
    chat: str | None
    sentences: Sequence[str] = ()
    captions: Sequence[Sequence[str]] = ()
    pictures: Sequence[tuple[PictureSet, Sequence[int]]] = ()

    def images(self) -> list[list[Image.Image]]:
        return [
            [
                open_image(source.files[n].path) if source.files else draw(source.draw, source.count, n)
                for n in numbers
            ]
            for source, numbers in self.pictures
        ]

    @property
    def size(self) -> int:
        return len(self.sentences) or sum(len(numbers) for _, numbers in self.pictures)

    def encode(self, model: Model) -> Exposures:
        table = pd.DataFrame({"sentence": self.sentences})
        if images := self.images():
            rows = [
                (caption, image)
                for word, own in enumerate(self.captions)
                for image in images[word % self.levels]
                for caption in own
            ]
            table = pd.DataFrame(rows, columns=["sentence", "image"])
        return encode_exposures(model, table, self.names, self.chat, self.levels)


def _space(
    model: Model, names: Sequence[str], anchors: Sequence[str], recipe: Recipe, background: Result | None
) -> Space:
    given = (lambda: background["_background"]) if background else None
    return Space(model, names, [entry_of(entry) for entry in anchors], recipe, given)


@dataclass(frozen=True)
class Training:
    """All that one cue's training depends on, but for the seed."""

    taught: ExposureSet
    held_out: ExposureSet
    anchors: Sequence[str]
    recipe: Recipe

    def evidence(
        self, model: Model, states: Result, background: Result | None
    ) -> tuple[Evidence, Evidence | None]:
        space = _space(model, self.taught.names, self.anchors, self.recipe, background)
        whole = self.recipe.scores_sentences(model.causal)
        taught = Evidence(space, self.taught.encode(model), whole, states["_taught"])
        if not self.held_out.size:
            return taught, None
        return taught, Evidence(space, self.held_out.encode(model), whole, states["_held_out"])


def _contact_sheet(images: Sequence[Sequence[Image.Image]], across: int = 8, side: int = 150) -> bytes:
    sheet = Image.new(
        "RGB", (min(across, max(map(len, images))) * (side + 4), len(images) * (side + 4)), "white"
    )
    for row, own in enumerate(images):
        for column, image in enumerate(own[:across]):
            small = image.copy()
            small.thumbnail((side, side))
            sheet.paste(small, (column * (side + 4), row * (side + 4)))
    sheet.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def read_ordinary_text(model: Model, chat: str | None, pictured: ExposureSet | None = None) -> Result:
    """For words that are taught from pictures, there is also text after some of those."""
    after = (pictured.encode(model), pictured.chat) if pictured else ()
    return {"_background": background_states(model, chat, *after)}


def read_exposures(model: Model, taught: ExposureSet, held_out: ExposureSet, whole: bool) -> Result:
    texts = list(taught.sentences) or [caption for own in taught.captions for caption in own]
    frame = model.tokens.frame_text(Frame(chat=taught.chat), image=bool(taught.pictures))
    facts = {"frame": frame, "taught": taught.size, "held_out": held_out.size, "tied": model.tied}
    found: Result = {"exposures": pd.DataFrame({"sentence": texts}), "lessons": pd.DataFrame([facts])}
    for name, given in (("_taught", taught), ("_held_out", held_out)):
        if given.size:
            exposures = given.encode(model)
            found[name] = Places.of(model, exposures, whole).states(model, exposures)
    return found | ({"pictures": _contact_sheet(taught.images())} if taught.pictures else {})


def sweep_rates(model: Model, training: Training, states: Result, background: Result | None = None) -> Result:
    taught, held_out = training.evidence(model, states, background)
    assert held_out
    return {"sweep": sweep_runs(taught, held_out)}


def _drawn(taught: Evidence, seed: int, shuffled: bool) -> pd.DataFrame:
    """What a seed is taught. A `unit` numbers the sentence or picture in its pool."""
    exposures, names = taught.exposures, taught.space.names
    own = exposures.training_set(seed, taught.space.recipe, shuffled)
    given = exposures.renamed(exposures.first_word, own.shift)
    table = {"seed": seed, "unit": exposures.unit, "sentence": [text.text for text in exposures.texts]}
    return pd.DataFrame(table | {"taught_to": [names[word] for word in given]})[own.taught]


def learn_words(
    model: Model,
    training: Training,
    condition: str,
    seeds: Sequence[int],
    states: Result,
    background: Result | None = None,
    sweep: Result | None = None,
) -> list[Result]:
    taught, held_out = training.evidence(model, states, background)
    shuffled = condition == "shuffled"
    trained = train(taught, held_out, seeds, shuffled, best_rate(sweep["sweep"]) if sweep else None)
    words = taught.space.words(trained.rows, seeds)
    return [
        {
            f"words-{condition}": words.select(seed),
            "loss": trained.history[trained.history["seed"] == seed],
            "training_sets": _drawn(taught, seed, shuffled),
        }
        for seed in seeds
    ]


def learn_aside(model: Model, **given: Any) -> list[Result]:
    """As `learn_words`, with nothing for the run's tables or artifacts."""
    return [{"_words": words_in(each), "_loss": each["loss"]} for each in learn_words(model, **given)]


def read_out_words(
    model: Model, training: Training, seeds: Sequence[int], states: Result, background: Result | None = None
) -> list[Result]:
    taught = training.evidence(model, states, background)[0]
    words = taught.space.words(taught.read_out(seeds), seeds)
    return [{"words-readout": words.select(seed)} for seed in seeds]


def start_words(
    model: Model,
    names: Sequence[str],
    anchors: Sequence[str],
    recipe: Recipe,
    name: str,
    seeds: Sequence[int],
    background: Result | None = None,
) -> list[Result]:
    space = _space(model, names, anchors, recipe, background)
    words = space.words(space.start(seeds), seeds)
    return [{name: words.select(seed)} for seed in seeds]
