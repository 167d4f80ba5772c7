"""SyntaxGym suites: surprisal by region, and whether each item meets its predictions."""

from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.scoring.score import score
from wuglab.stimuli.syntaxgym import Suite, read_suite


def suite(model: Any, source: str | Path | Suite, **options: Any) -> pd.DataFrame:
    """A row for each region of each condition, with `surprisal_raw` in bits and the item's `correct`."""
    given = source if isinstance(source, Suite) else read_suite(source)
    names = [str(number) for number in given.region_names]
    scored = score(model, given.table(), "region", regions=names, **options)
    scored = scored.assign(suite=given.name, region_number=scored["region"].astype(int))
    keys = [name for name in ("seed", "item_number") if name in scored]
    verdicts = {
        key: given.holds(dict(zip(zip(item["condition"], item["region_number"]), item["surprisal_raw"])))
        for key, item in scored.groupby(keys, sort=False)
    }
    scored["correct"] = pd.array(
        [verdicts[key] for key in zip(*(scored[name] for name in keys))], dtype="boolean"
    )
    scored["region"] = scored["region_number"].map(given.region_names)
    shown = [
        "suite",
        *keys,
        "condition",
        "region_number",
        "region",
        "content",
        "surprisal_raw",
        "correct",
        "flag",
    ]
    return scored[[name for name in shown if name in scored]]
