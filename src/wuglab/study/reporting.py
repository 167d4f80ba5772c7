"""From a run's tables to its estimates, findings and report. This needs no model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.analyses.base import Tables
from wuglab.findings import Check, finding_tables
from wuglab.jobs import ModelInfo
from wuglab.report.page import Report, Section, Table
from wuglab.store.runs import RunFolder
from wuglab.study.migration import current_tables
from wuglab.study.spec import Study, table_name


def _provenance(manifest: dict[str, Any]) -> Section:
    models = pd.DataFrame([{**facts, "name": name} for name, facts in manifest["models"].items()])
    packages = ", ".join(f"{name} {version}" for name, version in manifest["packages"].items())
    shown = models.assign(parameters=models["parameters"].map("{:,}".format))
    text = (
        f"Made with {packages}. The whole study is in manifest.json, the numbers are in tables/, and each "
        "figure is in figures/ as PDF and PNG."
    )
    table = Table(shown[["name", "kind", "parameters", "layers", "dtype", "revision"]], "The models.")
    return Section("Models and software", [table, text])


def report_on(folder: RunFolder, study: Study) -> Path:
    """Write the summaries, the findings, the figures and the page of a folder that this process has
    claimed."""
    from wuglab.report.build import write_report

    manifest, analyses = folder.finished(), study.analyses.values()
    tables = Tables(
        current_tables(manifest, folder.read_tables()),
        study.stimuli,
        study.analyses,
        {name: ModelInfo(**facts) for name, facts in manifest["models"].items()},
        {
            Path(file).stem: folder.inside(file).read_bytes()
            for file in manifest["artifacts"]
            if file.endswith(".png")
        },
    )
    for analysis in analyses:
        tables |= (summaries := analysis.summarise(tables))
        folder.write_tables(summaries)
    for analysis in sorted(analyses, key=lambda analysis: not analysis.concludes_first):
        tables.findings += list(analysis.findings(tables))
    findings = tables.findings
    if study.setup.confound:
        known = Check("no_confound", False, study.setup.confound, "The study file says so.")
        findings = [replace(finding, checks=[*finding.checks, known]) for finding in findings]
    folder.write_tables(finding_tables(findings))
    stimuli = study.stimuli.section(tables)
    asked_first = sorted(study.analyses, key=lambda name: name not in map(table_name, study.setup.analyses))
    sections = [
        *filter(None, (study.analyses[name].section(tables) for name in asked_first)),
        Section(stimuli.title, [*filter(None, [study.setup.provenance]), *stimuli.blocks]),
        _provenance(manifest),
    ]
    return write_report(folder, Report(study.setup.title, study.setup.question, findings, sections))
