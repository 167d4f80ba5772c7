"""What conditions, methods and components are called in a report. Tables on disk keep their short keys."""

from collections.abc import Mapping

import pandas as pd

LABELS = {
    "condition": {
        "real": "Real words",
        "placebo": "Placebo words",
        "language": "Learned from text",
        "vision": "Learned from pictures",
        "context": "Only read in context",
        "readout": "Read out, no training",
        "shuffled": "Shuffled control",
        "untrained": "Untrained control",
    },
    "method": {
        "das": "DAS",
        "diffmean": "Difference of means",
        "probe": "Probe",
        "pca": "PCA",
        "kmeans": "k-means",
        "lda": "LDA",
        "atp": "Attribution patching",
        "whole": "Whole vector",
        "random": "Random direction",
    },
    "component": {
        "residual": "Residual stream",
        "heads": "Attention heads",
        "mlp_pre": "MLP, before nonlinearity",
        "mlp_post": "MLP, after nonlinearity",
    },
}


def label(column: str, key: str) -> str:
    return LABELS[column].get(key, key)


def in_words(table: pd.DataFrame, **more: Mapping[str, str]) -> pd.DataFrame:
    """The table with its keys spelled out, and likewise those of any `more` columns."""
    spelled = {name: words for name, words in (LABELS | more).items() if name in table}
    return table.assign(
        **{name: [words.get(key, key) for key in table[name]] for name, words in spelled.items()}
    )
