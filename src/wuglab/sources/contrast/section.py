"""The report's account of a contrast's test items."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from wuglab.report.page import Block, Section, Table

if TYPE_CHECKING:
    from wuglab.sources.contrast import Contrast


def stimulus_section(stimuli: "Contrast", tables: Mapping[str, pd.DataFrame]) -> Section:
    tested = "Each seed is tested on" if stimuli.cues else "The test has"
    pool = (
        "items in each part of the test table" if stimuli.test else f"of each template's {stimuli.pool} items"
    )
    blocks: list[Block] = [f"{tested} up to {min(stimuli.items, stimuli.pool)} {pool}, in every level."]
    if "examples" in tables:
        examples = tables["examples"].drop_duplicates("sentence_good").groupby("template").head(2)
        factors = pd.DataFrame([stimuli.cells[n] for n in examples["template"]], examples.index)
        caption = "Test items." + " A new word takes the place of the real one." * bool(stimuli.cues)
        blocks.append(
            Table(pd.concat([factors, examples[["sentence_good", "sentence_bad"]]], axis=1), caption)
        )
    blocks.append(
        Table(
            tables["lexicon"],
            "The word lists: their entries, those set aside for testing, and those of them kept for this "
            "model's tokenizer.",
        )
    )
    if tables["frames"]["frame"].notna().any():
        blocks.append(Table(tables["frames"], "The frame that is fed before each test item."))
    return Section("Stimuli", blocks)
