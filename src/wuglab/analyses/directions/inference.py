"""Whether each cell's direction separates held-out items."""

from collections.abc import Iterator
from dataclasses import replace

from wuglab.analyses.base import Tables
from wuglab.analyses.directions import LABELS
from wuglab.analyses.readings.inference import NO_PLACEBO, competence_checks
from wuglab.findings import NO_ESTIMATE, Check, Finding
from wuglab.wording import number


def findings(tables: Tables) -> Iterator[Finding]:
    for _, row in tables["classes"].iterrows() if "classes" in tables else []:
        model, labels, (code, _, construction) = row["model"], row["labels"], row["cell"].rpartition("-")
        cell = f"{tables.stimuli.language_files[code].name} {construction}"
        keys = {
            "model": model,
            "labels": labels,
            "fitted_on": row["cell"],
            "tested_on": row["cell"],
            "layer": row["layer"],
        }
        scores = tables["auc"][tables["auc"][list(keys)].eq(list(keys.values())).all(axis=1)].set_index(
            "method"
        )
        sizes = (
            f"Inverse and surface items: {row['train_inverse']} and {row['train_surface']} to fit, "
            f"{row['test_inverse']} and {row['test_surface']} to test"
        )
        found = Finding(
            model=model,
            key=f"direction_{code}_{construction}_{labels}",
            question=f"In {cell}, with labels from {LABELS[labels]}, is there a direction for scope?",
            yes="A direction separates the readings",
            no="The difference of means does not separate the readings",
            measure=f"at layer {row['layer'] or 0:.0f}, the held-out AUC is",
            estimate=NO_ESTIMATE,
            null=0.5,
            smallest=0.1,
            checks=[
                *competence_checks(tables, model, code),
                Check("both_classes", "diffmean" in scores.index, "too few items are in one class", sizes),
                NO_PLACEBO,
            ],
        )
        if "diffmean" in scores.index:
            (auc, low, high), words = (
                scores.loc["diffmean", ["auc", "low", "high"]],
                scores.loc["words", "auc"],
            )
            baseline = Check(
                "words_alone", words < low, "the words alone do as well", f"They give {number(words)}", "yes"
            )
            found = replace(found, estimate=(auc, low, high), checks=[*found.checks, baseline], figure="auc")
        yield found
