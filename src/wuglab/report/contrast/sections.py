"""The report of a contrast study: its parts in order, its stimuli and its method."""

from typing import Any

import pandas as pd

from wuglab.probing.directions import PAPER_PUSH
from wuglab.report.contrast.behaviour import add_behaviour
from wuglab.report.contrast.learning import add_generation, add_learning
from wuglab.report.contrast.mechanisms import add_mechanisms
from wuglab.report.contrast.movement import add_movement
from wuglab.report.contrast.run import Run
from wuglab.report.page import Figure, Report, Section, Table, listed

_RECIPES = {
    "matched": (
        "Under the recipe 'matched', both words have the same captions, batches are balanced, and the rate "
        "and the epoch are chosen on held-out exposures of the same cue, so that no test item and no other "
        "cue chooses anything."
    ),
    "paper": (
        "Under the recipe 'paper', training follows the code of Studdiford and Misra (2026). The two words "
        "have different captions, and the epoch is chosen on text pairs that reveal the contrast, so the "
        "vision cue is not purely visual."
    ),
}


def _stimuli(run: Run, pictures: bytes | None) -> Section:
    blocks: list[Any] = [run.study["provenance"]]
    if pictures:
        blocks.append(
            Figure(
                "pictures", pictures, f"Some of the pictures: {run.levels[0]} above, {run.levels[1]} below."
            )
        )
    if "exposures" in run.tables:
        exposures = run.tables["exposures"].drop_duplicates(["condition", "sentence"])
        for cue, part in exposures.groupby("condition", sort=False):
            columns = {
                name: pd.Series([s for s in part["sentence"] if name in s])
                for name in run.study["words"]["names"]
            }
            blocks.append(
                Table(
                    pd.DataFrame(columns),
                    "The captions." if cue == "vision" else "The sentences that teach the words.",
                )
            )
    if "examples" in run.tables:
        examples = run.table("examples").drop_duplicates("sentence_good").groupby("template").head(2)
        blocks.append(
            Table(
                examples[[*run.factors, "sentence_good", "sentence_bad"]],
                "Test items. A new word takes the place of the real one.",
            )
        )
    blocks.append(
        Table(
            run.tables["lexicon"],
            "The word lists: their entries, those set aside for testing, and those of them kept for this "
            "model's tokenizer.",
        )
    )
    return Section("Stimuli", blocks)


def _method(run: Run) -> Section:
    study, tables = run.study, run.tables
    blocks: list[Any] = []
    if "lessons" in tables:
        changes = listed([f"{key} = {value}" for key, value in study["learning"].items()])
        blocks += [
            f"Only the vectors of {listed(study['words']['names'])} are trained, from each of "
            f"{study['seeds']} seeds. A seed starts at the same place in every condition. "
            f"{_RECIPES[study['recipe']]}"
            + (f" This study changes that recipe: {changes}." if changes else ""),
            "There are three controls. 'real' is real words on the same items. 'untrained' is each seed's "
            f"start. 'shuffled' is trained like the {max(study['cues'])} cue, with each level's exposures "
            "dealt evenly to both words.",
            Table(
                tables["lessons"],
                "The exposures of each cue, and the frame that is fed before them. Where embeddings are not "
                "tied, a word's input vector is mapped from its output vector.",
            ),
        ]
    blocks.append(
        f"Each seed is tested on up to {min(study['items'], study['pool'])} of each template's "
        f"{study['pool']} items, in both levels. Brackets are 95% intervals. They add the variation between "
        "seeds to that between items, since a seed tends to be right or wrong as a whole."
    )
    if tables["frames"]["frame"].notna().any():
        blocks.append(Table(tables["frames"], "The frame that is fed before each test item."))
    if "odds_by_item" in tables:
        settings, paper = study["mechanisms"], study["recipe"] == "paper"
        push = settings["push"] or (PAPER_PUSH if paper else None)
        blocks.append(
            f"Directions are fitted for each template on up to {settings['train_items']} items and tested on "
            f"up to {settings['test_items']} others for each seed, in both directions, at a block's output "
            f"at the last token before the target. Layers count from 0. DAS takes {settings['das_steps']} "
            f"steps of {settings['das_batch']}. "
            + (
                "Only items that the model gets right in both levels are kept, the opposite words change "
                "with the slot, and layers are picked on test items."
                if paper
                else "All items are kept, only the slot differs within a pair, and layers are picked on "
                "development items."
            )
            + f" A push is {f'{push:g}' if push else 'the distance between the class means at its layer'} "
            "in length."
        )
    return Section("Method", blocks)


def compose(manifest: dict[str, Any], tables: dict[str, pd.DataFrame], pictures: bytes | None) -> Report:
    run, report = Run(manifest["study"], tables), Report()
    report.sections.append(_stimuli(run, pictures))
    parts = {
        "margins_by_item": add_behaviour,
        "movement": add_movement,
        "loss": add_learning,
        "generations": add_generation,
        "odds_by_item": add_mechanisms,
    }
    for table, add in parts.items():
        if table in tables:
            add(run, report)
    report.findings = report.findings or [
        "This run has no test of the words. Add the analysis 'behaviour' for one."
    ]
    report.sections.append(_method(run))
    return report
