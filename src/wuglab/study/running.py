"""`run`: from a study to a finished run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.models.identity import locate
from wuglab.store.atomic import write_bytes
from wuglab.store.results import read_result
from wuglab.store.runs import RunFolder, slug
from wuglab.store.values import Direction, Words
from wuglab.study.files import find, kind_module, load_study, name_of, resolved, with_models
from wuglab.study.jobs import Job, digest, essence, with_needs
from wuglab.study.slurm import compute_on_slurm, require_slurm
from wuglab.study.spec import Study

_PACKAGES = (
    "wuglab",
    "torch",
    "transformers",
    "tokenizers",
    "numpy",
    "pandas",
    "scikit-learn",
    "mixedlm",
    "pillow",
)


def _core(study: Study) -> dict[str, Any]:
    """What makes a study the study that it is."""
    return {
        key: value for key, value in essence(study).items() if key not in (*study.GROWING, *study.INCIDENTAL)
    }


def _grown(study: Study, manifest: Mapping[str, Any], folder: RunFolder) -> Study:
    """The study together with what the folder has of it already: a run folder only grows."""
    if "compares" in manifest:
        raise WuglabError(f"{folder.path} holds a comparison of runs. Give another --out.")
    old = resolved(manifest["study"], str(folder.path / "manifest.json"))
    mine, theirs = _core(study), _core(old)
    begun = any(folder.job("").glob("[!.]*"))
    if mine != theirs and (begun or manifest["tables"]):
        key = next(key for key in (*mine, *theirs) if mine.get(key) != theirs.get(key))
        raise WuglabError(f"{folder.path} holds another study: its '{key}' differs. Give another --out.")
    if not manifest["tables"]:
        return study
    more: dict[str, Any] = {}
    for key in (key for key in study.GROWING if hasattr(study, key)):
        before, now = getattr(old, key), getattr(study, key)
        if isinstance(now, int):
            more[key], kept = max(before, now), before > now
        elif isinstance(now, list):
            more[key], kept = list(dict.fromkeys(before + now)), not set(before) <= set(now)
        elif before | now == now | before:
            more[key], kept = before | now, not set(before) <= set(now)
        else:
            raise WuglabError(f"{folder.path} holds another study: its '{key}' differ. Give another --out.")
        if kept:
            progress.say(f"{folder.path} has more '{key}' than asked for, and they are kept.")
    return study.model_copy(update=more)


def _gather(jobs: Sequence[Job], folder: RunFolder) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Join the jobs' tables, and write their other values as artifacts. Names that begin with _ are
    private."""
    parts: dict[str, list[pd.DataFrame]] = {}
    words: dict[str, list[Words]] = {}
    artifacts = []
    models = list(dict.fromkeys(job.subject.name for job in jobs))
    for job in jobs:
        own = f"{models.index(job.subject.name) + 1}-{slug(Path(job.subject.name).name)}"
        for name, value in read_result(folder.job(job.identity)).items():
            if name.startswith("_"):
                continue
            if isinstance(value, pd.DataFrame):
                labels = pd.DataFrame({"model": job.subject.name, **job.labels}, index=value.index)
                parts.setdefault(name, []).append(pd.concat([labels, value], axis=1))
            elif isinstance(value, Words):
                words.setdefault(f"artifacts/{own}/{name}.safetensors", []).append(value)
            elif isinstance(value, Direction):
                artifacts.append(f"artifacts/{own}/{name}.safetensors")
                value.save(folder.path / artifacts[-1])
            else:
                artifacts.append(f"artifacts/{name}.png")
                write_bytes(folder.path / artifacts[-1], value)
    for file, seeds in words.items():
        Words.stack(seeds).save(folder.path / file)
    tables = {
        name: pd.concat([t for t in found if len(t)] or found, ignore_index=True)
        for name, found in parts.items()
    }
    return tables, list(dict.fromkeys([*words, *artifacts]))


def run(
    study: str | Path,
    *,
    model: str | Path | Sequence[str | Path] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    slurm: bool = False,
    show_progress: bool = True,
) -> Path:
    """Run a bundled study or a study file, and return the path of its report. The same call resumes it.

    `settings` override keys of the study, with dots for nested ones: `{"seeds": 20, "vision.images": 10}`.
    """
    spec = load_study(study, with_models(settings, model))
    if slurm:
        require_slurm()
    for name in spec.model:
        locate(name)
    default = (
        Path("runs") / f"{name_of(find(study))}-{slug(Path(spec.model[0]).name)}-{digest(_core(spec))[:6]}"
    )
    folder = RunFolder(default if out is None else out)

    from wuglab.report.build import draw
    from wuglab.study import worker

    def planned(spec: Study, names: Sequence[str]) -> list[Job]:
        subjects = [worker.describe(spec, name, slurm) for name in names]
        return [job for subject in subjects for job in kind_module(spec.kind, "plan").plan(spec, subject)]

    jobs = planned(spec, spec.model)
    for subject in {
        job.subject for job in with_needs(jobs) if not slurm and not folder.job(job.identity).is_dir()
    }:
        worker.require_room(spec, subject)
    with progress.shown(show_progress), folder.claimed() as old:
        if old and (grown := _grown(spec, old, folder)) != spec:
            spec, jobs = grown, planned(grown, grown.model)
        subjects = {job.subject.name: asdict(job.subject) for job in jobs}
        for name, before in (old["models"] if old and old["tables"] else {}).items():
            for key in ("revision", "dtype"):
                if subjects[name][key] != before[key]:
                    raise WuglabError(
                        f"{folder.path} holds results for another {key} of {name} ({before[key]}). Give "
                        "another --out."
                    )
        manifest = {
            "complete": False,
            "study": spec.model_dump(mode="json"),
            "models": subjects,
            "stimuli": {name: digest(value) for name, value in spec.stimuli().items()},
            "packages": {package: version(package) for package in _PACKAGES},
            "tables": old["tables"] if old else {},
        }
        if not manifest["tables"]:
            folder.write_manifest(manifest)
        needed = with_needs(jobs)
        done = sum(folder.job(job.identity).is_dir() for job in needed)
        progress.say(f"{spec.title}: {len(needed)} jobs, {done} done already, in {folder.path}")
        (compute_on_slurm if slurm else worker.compute)(spec, needed, folder)

        progress.say("Writing tables, figures and the report")
        folder.write_manifest(manifest)
        tables, manifest["artifacts"] = _gather(jobs, folder)
        manifest["tables"] = folder.write_tables(tables)
        folder.write_manifest(manifest | {"complete": True})
        return draw(folder)
