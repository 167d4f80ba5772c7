"""`run`: from a study to a finished run folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.jobs import ModelInfo, with_needs
from wuglab.models.identity import locate
from wuglab.registry import distrusting
from wuglab.store.digests import digest
from wuglab.store.runs import RunFolder, slug
from wuglab.study.files import find, load_study, name_of, with_models
from wuglab.study.gather import gather
from wuglab.study.growth import grow, study_digest
from wuglab.study.migration import current_manifest, keep_a_copy
from wuglab.study.reporting import report_on
from wuglab.study.slurm import compute_on_slurm, require_slurm
from wuglab.study.spec import Study

_PACKAGES = (
    "wuglab torch transformers tokenizers numpy pandas scikit-learn statsmodels mixedlm pillow".split()
)


def _require_same_weights(models: Sequence[ModelInfo], old: Mapping[str, Any], folder: RunFolder) -> None:
    for model in (model for model in models if old["tables"] and model.name in old["models"]):
        for key in ("revision", "dtype"):
            if getattr(model, key) != (before := old["models"][model.name][key]):
                raise WuglabError(
                    f"{folder.path} holds results for another {key} of {model.name} ({before}). "
                    "Give another --out."
                )


def run_study(
    study: Study,
    name: str,
    out: str | Path | None,
    slurm: bool,
    own_files: Callable[[Study], Mapping[str, bytes]] = lambda _: {},
) -> Path:
    """Run or resume a study, and return its report. `own_files` gives files for the folder to keep."""
    if slurm:
        require_slurm()
    for model in study.setup.model:
        locate(model)
    default = Path("runs") / f"{name}-{slug(Path(study.setup.model[0]).name)}-{study_digest(study)[:6]}"
    folder = RunFolder(default if out is None else out)

    from wuglab.study import planning, worker

    models = {model: planning.describe(study.setup, model, slurm) for model in study.setup.model}
    for info in models.values() if not slurm and folder.manifest() is None else ():
        planning.require_room(study.setup, info)
    contexts = [planning.context_for(study, info) for info in models.values()]
    jobs = planning.plan(contexts)
    with folder.claimed() as stored:
        old = stored and current_manifest(stored)
        with distrusting(folder.path):
            grown = grow(study, old, folder) if old else study
        if grown is not study:
            study = grown
            models = {m: models.get(m) or planning.describe(study.setup, m, slurm) for m in study.setup.model}
            jobs = planning.plan(contexts := [planning.context_for(study, info) for info in models.values()])
        if old:
            _require_same_weights(list(models.values()), old, folder)
            keep_a_copy(folder, old)
        needed = with_needs(jobs)
        missing = [job for job in needed if not folder.has_result(job.identity)]
        for info in {job.model for job in missing if not slurm}:
            planning.require_room(study.setup, info)
        manifest = {
            "complete": False,
            "study": study.settings(),
            "models": {model: asdict(info) for model, info in models.items()},
            "stimuli": {key: digest(value) for key, value in study.stimuli},
            "analyses": {table: analysis.version for table, analysis in study.analyses.items()},
            "packages": {package: version(package) for package in _PACKAGES},
            "tables": old["tables"] if old else {},
            "files": old.get("files", {}) if old else {},
        }
        if not manifest["tables"]:
            folder.write_manifest(manifest)
        manifest["files"] = folder.write_own_files(own_files(study), manifest["files"])
        progress.say(
            f"{study.setup.title}: {len(needed)} jobs, {len(needed) - len(missing)} done already, in "
            f"{folder.path}"
        )
        (compute_on_slurm if slurm else worker.compute)(study, missing, folder)

        progress.say("Writing tables, figures and the report")
        folder.write_manifest(manifest)
        tables, manifest["artifacts"] = gather(contexts, jobs, folder)
        manifest["tables"] = folder.write_tables(tables)
        folder.write_manifest(manifest | {"complete": True})
        return report_on(folder, study)


def run(
    study: str | Path,
    *,
    model: str | Path | Sequence[str | Path] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    slurm: bool = False,
    show_progress: bool = True,
) -> Path:
    """Run a study. The same call resumes it, and computes only what its folder lacks.

    Args:
        study: A bundled study's name, a TOML file, or a folder that holds `study.toml`.
        model: One model's name or several, in place of the study's own.
        settings: Keys of the study to override, with dots for nested ones: `{"vision.images": 10}`.
        out: The run folder. By default, one under `runs/`.
        slurm: Send the jobs to Slurm, and wait for them.
        show_progress: Write progress to standard error.

    Returns:
        The path of `report.html`. Beside it, `tables/findings.csv` has `model`, `question`, `verdict`,
        `sentence`, `failed_checks`, `estimate`, `low` and `high`.
    """
    with progress.shown(show_progress):
        return run_study(load_study(study, with_models(settings, model)), name_of(find(study)), out, slurm)
