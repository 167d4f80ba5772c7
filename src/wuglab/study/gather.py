"""From the jobs' results to a run's tables and artifacts."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wuglab.analyses.base import Context
from wuglab.jobs import Job
from wuglab.store.atomic import write_bytes
from wuglab.store.results import read_result
from wuglab.store.runs import RunFolder, joined, slug
from wuglab.store.values import Direction, Words


def gather(
    contexts: Sequence[Context], jobs: Sequence[Job], folder: RunFolder
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Join the jobs' tables, and write their other values as artifacts. Names that begin with _ are
    private."""
    parts: dict[str, list[pd.DataFrame]] = {}
    words: dict[str, list[Words]] = {}
    artifacts = []
    models = [context.model.name for context in contexts]

    def add(name: str, table: pd.DataFrame, **labels: object) -> None:
        table = table.reset_index(drop=True)
        parts.setdefault(name, []).append(pd.concat([pd.DataFrame(labels, table.index), table], axis=1))

    for context in contexts:
        for name, table in context.stimuli.tables(context.tokens, context.item_sets()).items():
            add(name, table, model=context.model.name)
    for job in jobs:
        own = f"{models.index(job.model.name) + 1}-{slug(Path(job.model.name).name)}"
        for name, value in read_result(folder.job(job.identity)).items():
            if name.startswith("_"):
                continue
            if isinstance(value, pd.DataFrame):
                add(name, value, model=job.model.name, **job.labels)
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
