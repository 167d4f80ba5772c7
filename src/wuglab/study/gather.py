"""From the jobs' results to a run's tables and artifacts."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wuglab.store.atomic import write_bytes
from wuglab.store.results import read_result
from wuglab.store.runs import RunFolder, joined, slug
from wuglab.store.values import Direction, Words
from wuglab.study.jobs import Job


def gather(jobs: Sequence[Job], folder: RunFolder) -> tuple[dict[str, pd.DataFrame], list[str]]:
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
    return joined(parts), list(dict.fromkeys([*words, *artifacts]))
