"""`run`: from a study to a finished run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.models.identity import locate
from wuglab.store.runs import RunFolder, slug
from wuglab.study.files import find, kind_module, load_study, name_of, with_models
from wuglab.study.gather import gather
from wuglab.study.growth import core, grow
from wuglab.study.jobs import Job, digest, with_needs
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
        Path("runs") / f"{name_of(find(study))}-{slug(Path(spec.model[0]).name)}-{digest(core(spec))[:6]}"
    )
    folder = RunFolder(default if out is None else out)

    from wuglab.report.build import draw
    from wuglab.study import worker

    def planned(spec: Study, names: Sequence[str]) -> list[Job]:
        subjects = [worker.describe(spec, name, slurm) for name in names]
        return [job for subject in subjects for job in kind_module(spec.kind, "plan").plan(spec, subject)]

    jobs = planned(spec, spec.model)
    for subject in {
        job.subject for job in with_needs(jobs) if not slurm and not folder.has_result(job.identity)
    }:
        worker.require_room(spec, subject)
    with progress.shown(show_progress), folder.claimed() as old:
        if old and (grown := grow(spec, old, folder)) != spec:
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
        done = sum(folder.has_result(job.identity) for job in needed)
        progress.say(f"{spec.title}: {len(needed)} jobs, {done} done already, in {folder.path}")
        (compute_on_slurm if slurm else worker.compute)(spec, needed, folder)

        progress.say("Writing tables, figures and the report")
        folder.write_manifest(manifest)
        tables, manifest["artifacts"] = gather(jobs, folder)
        manifest["tables"] = folder.write_tables(tables)
        folder.write_manifest(manifest | {"complete": True})
        return draw(folder)
