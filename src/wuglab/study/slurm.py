"""Sending a run's jobs to Slurm, as an array for each wave. A job is done when its result is on disk."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from shutil import which
from typing import Any

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.jobs import Job, ModelInfo, batches, with_needs
from wuglab.store.atomic import write_bytes
from wuglab.store.digests import digest
from wuglab.store.runs import RunFolder
from wuglab.study.spec import Slurm, Study, resolved

_POLL_SECONDS = (2, 30)


def require_slurm() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise WuglabError(
            "--slurm needs submitit. Install wuglab with its extra: pip install '.[slurm]'."
        ) from None
    if not which("sbatch"):
        raise WuglabError(
            "--slurm needs sbatch, which is not on this machine. Run on the cluster's login node."
        )


def work(order: str, task: int) -> None:
    """What one task of an array does, on its node."""
    from wuglab.study.planning import context_for, plan
    from wuglab.study.worker import compute

    found = json.loads(Path(order).read_bytes())
    study = resolved(found["study"], order)
    jobs = with_needs(plan([context_for(study, ModelInfo(**facts)) for facts in found["models"]]))
    folder = RunFolder(found["folder"])
    mine = {identity for identity in found["tasks"][task] if not folder.has_result(identity)}
    with progress.shown():
        compute(study, [job for job in jobs if job.identity in mine], folder)


def _executor(settings: Slurm, logs: Path, name: str) -> Any:
    import submitit

    executor = submitit.SlurmExecutor(logs, python=shlex.quote(sys.executable))
    minutes = settings.time
    if isinstance(minutes, str):
        *days, hours, rest, _ = map(int, minutes.replace("-", ":").split(":"))
        minutes = max(1, (sum(days) * 24 + hours) * 60 + rest)
    given: dict[str, Any] = {
        "partition": settings.partition,
        "account": settings.account,
        "mem": settings.memory,
    }
    given |= {"cpus_per_task": settings.cpus, "gpus_per_node": settings.gpus, "setup": settings.setup}
    executor.update_parameters(
        job_name=name, time=minutes, signal_delay_s=10, **{k: v for k, v in given.items() if v}
    )
    return executor


def _wait(name: str) -> None:
    """Until the queue has no job of this run, including any sent by an earlier command."""
    pause, failures = float(_POLL_SECONDS[0]), 0
    while True:
        queue = subprocess.run(
            ["squeue", "--me", "--noheader", f"--name={name}", "--format=%i"], capture_output=True, text=True
        )
        if not queue.returncode and not queue.stdout.strip():
            return
        failures = failures + 1 if queue.returncode else 0
        if failures > 10:
            raise WuglabError(
                f"squeue keeps failing: {queue.stderr.strip()}. Give the command again once Slurm is back."
            )
        time.sleep(pause)
        pause = min(pause * 1.1, _POLL_SECONDS[1])


def queue_name(folder: RunFolder) -> str:
    return f"wuglab-{digest(str(folder.path.resolve()))[:8]}"


def compute_on_slurm(study: Study, jobs: Sequence[Job], folder: RunFolder) -> None:
    """Whatever has no result when its array ends, because it was cancelled, pre-empted or failed, is sent
    again."""
    from submitit.core.utils import FailedJobError

    logs, name = folder.path.resolve() / "slurm", queue_name(folder)
    _wait(name)
    for wave in sorted({job.wave for job in jobs}):
        idle = 0
        while missing := [job for job in jobs if job.wave == wave and not folder.has_result(job.identity)]:
            if idle > study.setup.slurm.retries:
                errors = sorted(logs.glob("*_log.err"), key=lambda file: file.stat().st_mtime)
                last = (
                    "".join(errors[-1].read_text(errors="replace").strip().splitlines()[-1:])
                    if errors
                    else ""
                )
                raise WuglabError(
                    f"Slurm ran {missing[0].identity} {idle} times without a result ({last}). See the logs "
                    f"in {logs}, mend the cause, and give the command again."
                )
            groups = [[job.identity for job in batch] for batch in batches(missing)]
            size = -(-len(groups) // study.setup.slurm.tasks)
            tasks = [sum(groups[start : start + size], []) for start in range(0, len(groups), size)]
            models = [asdict(model) for model in dict.fromkeys(job.model for job in missing)]
            content = {
                "folder": str(folder.path.resolve()),
                "study": study.settings(),
                "models": models,
                "tasks": tasks,
            }
            order = logs / f"{digest(content)}.json"
            write_bytes(order, json.dumps(content).encode())
            try:
                sent = _executor(study.setup.slurm, logs, name).map_array(
                    work, [str(order)] * len(tasks), range(len(tasks))
                )
            except FailedJobError as error:
                raise WuglabError(
                    f"Slurm refused the jobs: {str(error).strip()}. Check the study's [slurm] table."
                ) from None
            progress.say(f"Sent {len(missing)} jobs to Slurm as {len(tasks)} tasks, from {sent[0].job_id}")
            _wait(name)
            idle = 0 if any(folder.has_result(job.identity) for job in missing) else idle + 1
