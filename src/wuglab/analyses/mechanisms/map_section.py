"""The figures and table of the maps."""

from collections.abc import Iterator

import pandas as pd
import plotnine as p9

from wuglab.analyses.base import Tables
from wuglab.analyses.estimates import estimates
from wuglab.analyses.learning import in_usual_order
from wuglab.analyses.mechanisms.inference import ALIKE, chosen_edits, figure_name
from wuglab.report.labels import LABELS, in_words, label
from wuglab.report.maps import heat_map
from wuglab.report.page import Block, Figure, Table, spread
from wuglab.report.style import forest


def _region_names(tables: Tables, regions: list[str]) -> dict[str, str]:
    """Labels, unless two would be the same."""
    names = [tables.stimuli.label(region) for region in regions]
    names = names if len(set(names)) == len(names) else regions
    return dict(zip(regions, [*names[:-1], f"{names[-1]} (last)"]))


def _for_model(tables: Tables, model: str, cells: pd.DataFrame) -> Iterator[Figure]:
    stimuli, on = tables.stimuli, f" on {model}" * (len(tables.models) > 1)
    names = _region_names(tables, list(cells["region"].unique()))
    template = tables["map_by_item"].loc[lambda rows: rows["model"] == model, "template"].iloc[0]
    examples = tables["examples"]
    example = examples[(examples["model"] == model) & (examples["template"] == template)]["sentence_good"]
    if edits := chosen_edits(tables, model):
        own = cells[cells["method"] == edits[0].method]
        yield Figure(
            figure_name(tables, model, "map"),
            heat_map(in_words(own, region=names), "condition"),
            f"Where {stimuli.contrast.name} is carried{on}, in sentences like “{example.iloc[0]}”. In each "
            f"cell, one direction ({label('method', edits[0].method)}) is copied from the sentence with the "
            f"other {stimuli.label(stimuli.contrast.slot)}. The darker the blue, the further the "
            f"{stimuli.label(stimuli.contrast.target)} follows."
            + " Concordance is 1 for equal maps, and 0 beside an empty one."
            * bool(stimuli.cues),
        )
        rows = pd.DataFrame(edits).assign(model=model).merge(in_usual_order(tables["map_by_item"]))
        sites = estimates(rows, "odds", ["region", "layer", "condition"])
        sites["site"] = [
            f"{names[r].capitalize()}, layer {n}" for r, n in zip(sites["region"], sites["layer"])
        ]
        yield Figure(
            figure_name(tables, model, "odds-chosen"),
            forest(in_words(sites), "condition", 0, panel="site") + p9.labs(y="Effect (log odds)"),
            f"The effect of copying real words' direction{on}, at the layers where it arrives. Bars are "
            "95% intervals.",
        )
    yield Figure(
        figure_name(tables, model, "map-by-method"),
        heat_map(in_words(cells, region=names), "condition", "method"),
        f"The map of each method{on}.",
    )


def map_blocks(tables: Tables) -> Iterator[Block]:
    yield (
        "In a map, each method is fitted on real words at each layer and region, and applied to held-out "
        "real words and the new ones by interchange: that part of a base sentence's activation is taken "
        "from a source, which differs in the one word alone. The log odds-ratio says how far the preference "
        "moved to the source's target, so 0 is no effect. Layers count from 0. An edit at the last block "
        "only reads the model's behaviour again, so no answer or similarity uses it. The answers use the "
        "method that recovers most of the whole vector's map on development items."
    )
    for model, cells in tables["map"].groupby("model", sort=False):
        yield from _for_model(tables, str(model), cells)
    if "map_similarity" in tables:
        alike = in_words(tables["map_similarity"], first=LABELS["condition"], second=LABELS["condition"])
        yield Table(
            spread(alike, ["model", "method", "first", "second"], "measure"),
            f"How alike two maps are. Concordance counts size as well as shape, and is {ALIKE} if one map is "
            "half of the other. Correlation counts shape alone, and a map that may be empty has none.",
        )
