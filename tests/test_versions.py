"""Each analysis's results are recorded under its version, so that they cannot change while it does not.

After raising a version, record its results with `python tests/test_versions.py`. That never rewrites a
version that is recorded already.
"""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wuglab.analyses import ANALYSES
from wuglab.jobs import with_needs
from wuglab.sources.table import UserTable
from wuglab.store.results import read_result
from wuglab.store.runs import RunFolder
from wuglab.study import planning, worker
from wuglab.study.migration import current_manifest
from wuglab.study.spec import resolved

FIXTURES = Path(__file__).with_name("fixtures")
RECORD = FIXTURES / "results-by-version.json"
MODEL, CHAT_MODEL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
DESIGN = {
    "sentence": "{determiner} {subject.sg} {verb.past} {quantifier} {object.sg}",
    "indefinite": "some",
    "specific": "this",
    "universals": {"every": "every"},
    "baseline": "the",
    "placebos": {word: word for word in ("my", "that", "our")},
    "numeral": "two {subject.pl} {verb.past} the {object.sg}",
    "opening": "Then",
    "one": " it",
    "many": " they",
}


def studies():
    """Stimuli that never change: those of the stored runs, and a table."""
    for kind in ("contrast", "scope", "causalgym"):
        settings = current_manifest(RunFolder(FIXTURES / "format-1" / kind).finished())["study"]
        if kind == "contrast":
            settings["mechanisms"] |= {"methods": ["das", "diffmean", "probe", "atp", "whole", "random"]}
        if kind == "causalgym":
            settings["causalgym"]["methods"] = [
                "das",
                "probe",
                "diffmean",
                "pca",
                "kmeans",
                "lda",
                "random",
                "whole",
            ]
        yield settings | {"model": MODEL}
        if kind == "contrast":
            plain = {key: value for key, value in settings.items() if key not in ("recipe", "learning")}
            yield plain | {
                "model": MODEL,
                "analyses": ["behaviour", "curve", "production"],
                "curve": {"exposures": [1]},
                "production": {
                    "prompts": {
                        "masculine": ["He, not {feminine}, is"],
                        "feminine": ["She, not {masculine}, is"],
                    }
                },
            }
        if kind == "scope":
            english = settings["language_files"]["en"] | {"scope": {"eu": DESIGN}}
            yield settings | {
                "model": MODEL,
                "languages": ["en"],
                "language_files": {"en": english},
                "inverse": {"eu": "many"},
                "analyses": ["scope", "steering"],
                "directions": settings["directions"] | {"labels": ["scope"]},
            }
            yield settings | {"model": CHAT_MODEL, "analyses": ["choice"], "inverse": {"eu": "many"}}
    table = {
        "table": "filler-gap.csv",
        "regions": "intro,comp,subj,verb,obj,post,end",
        "factors": "filler,gap",
        "item": "item",
    }
    yield UserTable.with_files(table, {"": FIXTURES / "stimuli"}) | {"title": "", "model": MODEL}


def fingerprint(results):
    """For each column of each table, sums that change with its values and their order."""
    parts = {}
    for name, value in (entry for result in results for entry in result.items()):
        if isinstance(value, pd.DataFrame):
            parts.setdefault(name, []).append(value)
    found = {}
    for name, tables in parts.items():
        for column, values in pd.concat(tables).items():
            numbers = values if values.dtype.kind in "fiub" else values.astype(str).str.len()
            numbers = numbers.astype(float).fillna(0).to_numpy()
            weights = np.linspace(0, 2, len(numbers))
            found[f"{name}.{column}"] = [
                len(numbers),
                *(round(float(np.mean(x)), 4) for x in (abs(numbers), numbers * weights)),
            ]
    return found


@cache
def results():
    """By the name and version of the analysis that made them."""
    found = {}
    with tempfile.TemporaryDirectory() as path:
        for settings in studies():
            study, folder = resolved(settings, "a stored study"), RunFolder(path)
            info = planning.describe(study.setup, study.setup.model[0])
            jobs = with_needs(planning.plan([planning.context_for(study, info)]))
            worker.compute(study, jobs, folder)
            for job in jobs:
                found.setdefault(job.version, []).append(read_result(folder.job(job.identity)))
    return {version: fingerprint(own) for version, own in found.items()}


@pytest.mark.parametrize("name", [name for name in ANALYSES.bundled if name != "effects"])  # it has no job
def test_results_change_only_with_the_version(name):
    analysis = ANALYSES.find(name)
    version = f"{analysis.__name__} {analysis.version}"
    recorded, now = json.loads(RECORD.read_text()).get(version), results()[version]
    assert recorded, f"Record the results of {version}: python tests/test_versions.py"
    changed = [
        key
        for key in {*recorded, *now}
        if key not in now or recorded.get(key) != pytest.approx(now[key], rel=5e-3, abs=2e-3)
    ]
    assert not changed, f"These results changed, so raise {analysis.__name__}.version: {changed}"


if __name__ == "__main__":
    known = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    lines = [
        f"{json.dumps(version)}: {json.dumps(known.get(version, own))}" for version, own in results().items()
    ]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
