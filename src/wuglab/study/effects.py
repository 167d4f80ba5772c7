"""`effects`: a short way to write and run the study of a factorial design."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from wuglab import progress
from wuglab.errors import WuglabError
from wuglab.sources.table import UserTable
from wuglab.stimuli.columns import Columns, names_of
from wuglab.store.runs import slug
from wuglab.store.tables import as_bytes
from wuglab.study.files import with_models
from wuglab.study.running import run_study
from wuglab.study.spec import Study, resolved

_TABLE = "stimuli.csv"


def _own_files(study: Study) -> dict[str, bytes]:
    """A study file and a table that give the same run."""
    stimuli = study.stimuli
    assert isinstance(stimuli, UserTable)
    cells: dict[str, Any] = stimuli.table.labels | stimuli.table.texts
    if stimuli.table.images:
        cells["image"] = [image and image.path for image in stimuli.table.images]
    keys = study.setup.model_dump(exclude_defaults=True) | {"table": _TABLE}
    keys |= stimuli.model_dump(exclude_defaults=True, exclude={"table", *stimuli.incidental})
    keys |= {
        name: own for name, each in study.analyses.items() if (own := each.model_dump(exclude_defaults=True))
    }
    return {"study.toml": tomli_w.dumps(keys).encode(), _TABLE: as_bytes(pd.DataFrame(cells), Path(_TABLE))}


def effects(
    model: str | Path | Sequence[str | Path],
    table: pd.DataFrame | str | Path | Mapping[str, Sequence[Any]],
    *,
    regions: Sequence[str],
    factors: Sequence[str],
    item: str = "item",
    out: str | Path | None = None,
    critical: Sequence[str] = (),
    contrasts: Mapping[str, str] | None = None,
    clusters: Sequence[str] = (),
    smallest: float = 0.1,
    random: str | None = None,
    separator: str | None = None,
    chat: str | None = None,
    device: str = "auto",
    dtype: str = "auto",
    encoding: str | None = None,
    sheet: str | None = None,
    slurm: bool = False,
    show_progress: bool = True,
) -> Path:
    """Measure a factorial design's main effects and interactions on surprisal, by region and by model.

    Args:
        model: One model's name or folder, or several.
        table: The stimuli or their file, with a row for each item and condition.
        regions: The columns that hold the sentence, in order.
        factors: The columns that say which condition a row is. Levels are in order of appearance.
        item: The column that says which item a row is.
        out: The run folder. By default, one under `runs/`. The same call resumes it.
        critical: The regions that the findings are about. By default, all.
        contrasts: Further comparisons by name, such as `{"filled gap": "what,nogap - that,nogap"}`.
        clusters: Columns of words that several items share, for the intervals to cover too.
        smallest: The least effect, in bits, that is worth having.
        random: The mixed model's random terms, such as `"(1 | item)"`.
        separator: Join the regions with exactly this, in place of the usual spacing.
        chat: Score each sentence as the reply to this prompt, in the model's chat template.
        device: As for `load`.
        dtype: As for `load`.
        encoding: The file's encoding, if it is not UTF-8.
        sheet: The sheet of a workbook.
        slurm: Send the jobs to Slurm, and wait for them.
        show_progress: Write progress to standard error.

    Returns:
        The path of `report.html`. Beside it are `study.toml`, which gives the same run, and `tables/`.
        `effects.csv` there has `model`, `region`, `term`, `estimate`, `low`, `high` and `p`, in bits.
    """
    filed = isinstance(table, str | Path)
    if not filed and (encoding or sheet):
        raise WuglabError("An encoding or a sheet is for a file, and this is a table. Leave it out.")
    name = Path(table).stem if isinstance(table, str | Path) else "table"
    columns = {"regions": regions, "factors": factors, "clusters": clusters}
    data = with_models(
        {key: names if isinstance(names, str) else names_of(names) for key, names in columns.items()}, model
    ) | {
        "title": f"Effects in {name}" if filed else "Effects",
        "table": table if filed else Columns(table).table,
        "item": item,
        "separator": separator,
        "chat": chat or "",
        "image_splitting": True,  # as `score` has it
        "device": device,
        "dtype": dtype,
        "encoding": encoding,
        "sheet": sheet,
        "effects": {
            "critical": critical,
            "contrasts": contrasts or {},
            "smallest": smallest,
            "random": random,
        },
    }
    with progress.shown(show_progress):
        study = resolved(UserTable.with_files(data, {"": Path()}), str(table) if filed else "the table")
        return run_study(study, slug(name) or "table", out, slurm, _own_files)
