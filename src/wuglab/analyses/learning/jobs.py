"""The jobs that teach new words."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from wuglab.engine.model import Model
from wuglab.learning.exposures import Exposures, cache_states, encode_exposures
from wuglab.learning.objectives import Objectives
from wuglab.learning.recipe import Recipe
from wuglab.learning.space import Space
from wuglab.learning.training import best_rate, train
from wuglab.learning.training import sweep as sweep_runs
from wuglab.models.frames import Frame
from wuglab.models.pictures import open_image
from wuglab.sources.contrast.parts import PictureSet
from wuglab.stimuli.drawing import draw
from wuglab.stimuli.templates import entry_of
from wuglab.store.results import Result


@dataclass(frozen=True)
class ExposureSet:
    """Sentences; or for each word its captions, and the numbers of the pictures that it is shown."""

    names: tuple[str, ...]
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

    def encode(self, model: Model) -> Exposures:
        if not self.pictures:
            return encode_exposures(model, list(self.sentences), self.names, self.chat)
        captions = [caption for own in self.captions for caption in own]
        rows = [
            (c, image, level) for level, own in enumerate(self.images()) for image in own for c in captions
        ]
        table = pd.DataFrame(rows, columns=["sentence", "image", "level"])
        return encode_exposures(model, table, self.names, self.chat, table["level"].tolist())


@dataclass(frozen=True)
class Training:
    """All that one cue's training depends on, but for the seed and the rate."""

    taught: ExposureSet
    held_out: ExposureSet
    anchors: Sequence[str]
    recipe: Recipe

    def objectives(self, model: Model, states: Result) -> tuple[Objectives, Objectives]:
        space = space_of(model, self.taught.names, self.anchors, self.recipe)
        return (
            Objectives(space, self.taught.encode(model), states["_taught"]),
            Objectives(space, self.held_out.encode(model), states["_held_out"]),
        )


def space_of(model: Model, names: Sequence[str], anchors: Sequence[str], recipe: Recipe) -> Space:
    return Space(model, names, [entry_of(entry) for entry in anchors], recipe.centred)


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


def read_exposures(model: Model, taught: ExposureSet, held_out: ExposureSet) -> Result:
    texts = list(taught.sentences) or [caption for own in taught.captions for caption in own]
    frame = model.tokens.frame_text(Frame(chat=taught.chat), image=bool(taught.pictures))
    facts = {
        "frame": frame,
        "taught": len(taught.sentences) or sum(len(numbers) for _, numbers in taught.pictures),
        "held_out": len(held_out.sentences) or sum(len(numbers) for _, numbers in held_out.pictures),
        "tied": model.tied,
    }
    return {
        "_taught": cache_states(model, taught.encode(model)),
        "_held_out": cache_states(model, held_out.encode(model)),
        "exposures": pd.DataFrame({"sentence": texts}),
        "lessons": pd.DataFrame([facts]),
    } | ({"pictures": _contact_sheet(taught.images())} if taught.pictures else {})


def sweep_rates(model: Model, training: Training, states: Result) -> Result:
    return {"sweep": sweep_runs(*training.objectives(model, states), training.recipe)}


def learn_words(
    model: Model,
    training: Training,
    condition: str,
    seeds: Sequence[int],
    states: Result,
    sweep: Result | None = None,
) -> list[Result]:
    rate = best_rate(sweep["sweep"]) if sweep else training.recipe.rate
    assert rate
    taught, held_out = training.objectives(model, states)
    trained = train(
        taught, held_out, training.recipe, [(seed, rate) for seed in seeds], condition == "shuffled"
    )
    words = taught.space.words(trained.rows, seeds)
    return [
        {f"words-{condition}": words.select(seed), "loss": trained.history[trained.history["seed"] == seed]}
        for seed in seeds
    ]


def start_words(
    model: Model, names: Sequence[str], anchors: Sequence[str], recipe: Recipe, seeds: Sequence[int]
) -> list[Result]:
    space = space_of(model, names, anchors, recipe)
    words = space.words(space.start(seeds, recipe), seeds)
    return [{"words-untrained": words.select(seed)} for seed in seeds]
