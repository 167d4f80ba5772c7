"""Small settings for the bundled studies, and reading what they wrote."""

import sys
from pathlib import Path

import pandas as pd

SMALL = {
    "seeds": 2,
    "items": 4,
    "pool": 12,
    "learning.epochs": 3,
    "learning.steps": 3,
    "learning.rates": [0.01, 0.1],
    "learning.sweep_seeds": 2,
    "language.development_size": 8,
    "vision.images": 2,
    "vision.development_images": 2,
    "vision.captions_per_word": 2,
    "mechanisms.train_items": 12,
    "mechanisms.development_items": 2,
    "mechanisms.test_items": 8,
    "mechanisms.das_steps": 3,
    "mechanisms.das_batch": 2,
    "mechanisms.tops": [2, 8],
}
QUICK = SMALL | {"cues": "language", "analyses": "behaviour,movement"}


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def command(model, out, **settings):
    """The command line of a quick study, for a process of its own."""
    return [
        sys.executable,
        "-m",
        "wuglab",
        "run",
        "wug",
        "-m",
        model,
        *as_options(QUICK | settings),
        "--out",
        out,
    ]


def table(folder, name):
    return pd.read_csv(Path(folder) / "tables" / f"{name}.csv")


def tables(folder):
    return {file.name: file.read_bytes() for file in Path(folder, "tables").iterdir()}


def findings(folder):
    """The run's findings by their questions, of one model."""
    return (
        table(folder, "findings")
        .astype({"failed_checks": "str"})
        .fillna({"failed_checks": ""})
        .set_index("question")
    )


def planned(study, model):
    """The jobs of a study, for the model in a folder."""
    from wuglab.study import planning

    return planning.plan([planning.context_for(study, planning.describe(study.setup, model))])
