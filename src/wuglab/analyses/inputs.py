"""Giving an item set to a model."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.scoring.items import Items
from wuglab.scoring.reader import Reader
from wuglab.sources.files import image_file
from wuglab.sources.items import ItemSet
from wuglab.stimuli.columns import Columns


def as_items(model: Model, items: ItemSet, scored: Sequence[str] | None = None) -> Items:
    """The set's rows, ready to be scored in some regions, or in all. A message names a row by its item."""
    table = pd.DataFrame(index="of item " + items.clusters["item"].astype(str))
    if items.images:
        for image in filter(None, set(items.images)):
            if image_file(Path(image.path))["digest"] != image.digest:
                raise WuglabError(f"{image.path} changed during the run. Give the command again.")
        table["image"] = [image and image.path for image in items.images]
    table.attrs["source"] = "the stimuli"
    reader = Reader(model, separator=items.separator, chat=items.chat)
    return Items(reader, Columns(table), items.texts.to_dict("list"), scored or list(items.texts))
