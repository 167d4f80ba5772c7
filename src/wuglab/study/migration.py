"""Study files and run folders of format 1, in today's terms. Nothing else knows that format."""

import shutil
from collections.abc import Mapping
from typing import Any

import pandas as pd

from wuglab.stimuli.validation import as_list, merged
from wuglab.store.atomic import replacing
from wuglab.store.runs import RunFolder

_MOVED = {
    "scope": {
        "skip_unread": "readings.skip_unread",
        "labels": "directions.labels",
        "min_class": "directions.min_class",
        "masked_steering": "steering.masked",
    },
    "causalgym": {
        key: f"causalgym.{key}" for key in ("methods", "steps", "batch", "rate", "probe_c", "control_labels")
    },
}


def current_settings(data: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """Some or all of a study's keys, with those that stood at the top in their analysis's table."""
    moved = _MOVED.get(kind, {})
    found = {key: value for key, value in data.items() if key not in moved}
    for key in (key for key in moved if key in data):
        table, name = moved[key].split(".")
        found = merged({table: {name: data[key]}}, found)
    if kind == "scope" and "analyses" in data:
        found["analyses"] = [
            "readings" if name == "behaviour" else name for name in as_list(data["analyses"])
        ]
    return found


def current_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    if manifest["format"] > 1:
        return dict(manifest)
    study = current_settings(manifest["study"], manifest["study"]["kind"])
    if "mechanisms" in study:  # None stood for the recipe's value
        study["mechanisms"] = {key: value for key, value in study["mechanisms"].items() if value is not None}
    return {**manifest, "study": study}


def current_tables(manifest: Mapping[str, Any], tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """A contrast's items had only their template's number: not its factors, and not their words. Nor
    did its training say whether it had converged."""
    if manifest["format"] > 1 or manifest["study"]["kind"] != "contrast":
        return tables
    factors = (
        pd.DataFrame(manifest["study"]["templates"])
        .drop(columns="text")
        .rename_axis("template")
        .reset_index()
    )
    by_item = {name: table for name, table in tables.items() if name.endswith("_by_item")}
    tables = tables | {name: t.merge(factors).assign(words_unknown=True) for name, t in by_item.items()}
    if "loss" in tables:
        history, runs = tables["loss"], [tables["loss"][key] for key in ("model", "condition", "seed")]
        last, kept = (
            e.groupby(runs).transform("max") for e in (history["epoch"], history["epoch"] * history["kept"])
        )
        tables["loss"] = history.assign(
            converged=last - kept >= manifest["study"].get("learning", {}).get("patience", 5)
        )
    return tables


def keep_a_copy(folder: RunFolder, manifest: Mapping[str, Any]) -> None:
    """A finished run of format 1 is about to be computed again, with other results. It stays whole, as a run
    folder within its own."""
    copy = folder.path / "format-1"
    if manifest["format"] == 1 and manifest["complete"] and not copy.exists():
        with replacing(copy) as scratch:
            shutil.copytree(
                folder.path, scratch, symlinks=True, ignore=shutil.ignore_patterns(".*", "jobs", "slurm")
            )
