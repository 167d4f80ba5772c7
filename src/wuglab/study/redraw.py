"""`redraw`: a run's report again, or several runs compared in a new folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError
from wuglab.registry import distrusting
from wuglab.stimuli.validation import merged
from wuglab.store.runs import RunFolder, joined
from wuglab.study.migration import current_manifest, current_tables
from wuglab.study.reporting import report_on
from wuglab.study.spec import Study, resolved


def _study_in(run: RunFolder) -> Study:
    return resolved(current_manifest(run.finished())["study"], str(run.path / "manifest.json"))


def _combined(studies: Sequence[Study]) -> dict[str, Any]:
    """The first study, with whatever analyses, cues, languages and tasks only the others have."""
    first, *others = (study.settings() for study in studies)
    ignored = ("model", "slurm", "device", "title")
    differing = [
        key for key in first if key not in ignored and any(each.get(key) != first[key] for each in others)
    ]
    for other in others:
        lists = {
            key: list(dict.fromkeys(first[key] + other[key])) for key in ("analyses", "cues") if key in first
        }
        first = merged(other, {key: value for key, value in first.items() if value is not None}) | lists
    note = f" The runs differ in {', '.join(differing)}; the method given below is the first run's." * bool(
        differing
    )
    return first | {"title": first["title"] + ": a comparison", "question": first["question"] + note}


def _combine(runs: Sequence[RunFolder], study: Study, into: RunFolder) -> None:
    """The runs' tables as one run's. A model that is in several is told apart by its folder's name."""
    manifests = [run.finished() for run in runs]
    everyone = [name for manifest in manifests for name in manifest["models"]]
    short = len({run.path.resolve().name for run in runs}) == len(runs)
    models: dict[str, Any] = {}
    parts: dict[str, list[pd.DataFrame]] = {}
    for run, manifest in zip(runs, manifests):
        label = run.path.resolve().name if short else str(run.path)
        names = {
            name: f"{name} ({label})" if everyone.count(name) > 1 else name for name in manifest["models"]
        }
        models |= {names[name]: facts for name, facts in manifest["models"].items()}
        for name, table in current_tables(manifest, run.read_tables()).items():
            parts.setdefault(name, []).append(table.assign(model=table["model"].map(names)))
    manifest = {
        "study": study.settings(),
        "models": models,
        "packages": manifests[0]["packages"],
        "artifacts": [],
        "compares": [str(run.path.resolve()) for run in runs],
    }
    into.write_manifest(manifest | {"complete": False})
    into.write_manifest(manifest | {"complete": True, "tables": into.write_tables(joined(parts))})


def _redraw(runs: Sequence[RunFolder], out: str | Path | None) -> Path:
    studies = [_study_in(run) for run in runs]
    for run, study in zip(runs, studies):
        if (
            type(study.stimuli) is not type(studies[0].stimuli)
            or study.stimuli.design() != studies[0].stimuli.design()
        ):
            raise WuglabError(
                f"{run.path} and {runs[0].path} hold different studies, so they cannot be compared."
            )
    if len(runs) == 1 and (out is None or Path(out).resolve() == runs[0].path.resolve()):
        with runs[0].claimed():
            return report_on(runs[0], studies[0])
    sources, study = (
        [str(run.path.resolve()) for run in runs],
        resolved(_combined(studies), "the runs together"),
    )
    target = RunFolder(
        out or Path("runs") / f"comparison-{hashlib.sha256(repr(sources).encode()).hexdigest()[:6]}"
    )
    with target.claimed() as old:
        if old and old.get("compares") != sources:
            raise WuglabError(f"{target.path} holds another run or comparison. Give another --out.")
        _combine(runs, study, target)
        return report_on(target, study)


def redraw(*folders: str | Path, out: str | Path | None = None) -> Path:
    """Draw a run's report again, without its model, or compare several runs of one study.

    Args:
        *folders: Run folders.
        out: A new folder for the comparison. By default, one under `runs/`.

    Returns:
        The path of `report.html`.
    """
    runs = [RunFolder(path) for path in {Path(folder).resolve(): folder for folder in folders}.values()]
    if not runs:
        raise WuglabError("Give at least one run folder.")
    with distrusting(*(run.path for run in runs)):
        return _redraw(runs, out)
