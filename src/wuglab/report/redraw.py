"""`redraw`: a run's report again, or several runs compared in a new folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.report.build import draw
from wuglab.store.runs import RunFolder, joined


def _design(manifest: dict[str, Any]) -> Any:
    """What runs must share for their tables to mean the same."""
    study = manifest["study"]
    return [
        study.get(key)
        for key in ("kind", "contrast", "templates" if study["kind"] == "contrast" else "inverse")
    ]


def _combine(runs: Sequence[RunFolder], into: RunFolder) -> None:
    """The runs' tables as one run's. A model that is in several is told apart by its folder's name."""
    manifests = [run.finished() for run in runs]
    everyone = [name for manifest in manifests for name in manifest["models"]]
    short = len({run.path.resolve().name for run in runs}) == len(runs)
    models: dict[str, Any] = {}
    parts: dict[str, list[pd.DataFrame]] = {}
    study = dict(manifests[0]["study"])
    for run, manifest in zip(runs, manifests):
        label = run.path.resolve().name if short else str(run.path)
        names = {
            name: f"{name} ({label})" if everyone.count(name) > 1 else name for name in manifest["models"]
        }
        models |= {names[name]: facts for name, facts in manifest["models"].items()}
        for name, table in run.read_tables().items():
            parts.setdefault(name, []).append(table.assign(model=table["model"].map(names)))
        if "language_files" in study:
            study["language_files"] = manifest["study"]["language_files"] | study["language_files"]
    ignored = ("model", "slurm", "device", "title")
    differing = [
        key
        for key in study
        if key not in ignored and any(m["study"].get(key) != study[key] for m in manifests)
    ]
    study["title"] += ": a comparison"
    if differing:
        study["question"] += (
            f" The runs differ in {', '.join(differing)}; the method given below is the first run's."
        )
    manifest = manifests[0] | {
        "study": study,
        "models": models,
        "artifacts": [],
        "compares": [str(run.path.resolve()) for run in runs],
    }
    into.write_manifest(manifest | {"complete": False})
    into.write_manifest(manifest | {"tables": into.write_tables(joined(parts))})


def redraw(*folders: str | Path, out: str | Path | None = None) -> Path:
    """Draw a run's report again, or compare several runs of one study in a new folder. Returns the report's
    path."""
    runs = [RunFolder(path) for path in {Path(folder).resolve(): folder for folder in folders}.values()]
    if not runs:
        raise WuglabError("Give at least one run folder.")
    for run in runs:
        if _design(run.finished()) != _design(runs[0].finished()):
            raise WuglabError(
                f"{run.path} and {runs[0].path} hold different studies, so they cannot be compared."
            )
    if len(runs) == 1 and (out is None or Path(out).resolve() == runs[0].path.resolve()):
        with runs[0].claimed():
            return draw(runs[0])
    sources = [str(run.path.resolve()) for run in runs]
    target = RunFolder(
        out or Path("runs") / f"comparison-{hashlib.sha256(repr(sources).encode()).hexdigest()[:6]}"
    )
    with target.claimed() as old:
        if old and old.get("compares") != sources:
            raise WuglabError(f"{target.path} holds another run or comparison. Give another --out.")
        _combine(runs, target)
        return draw(target)
