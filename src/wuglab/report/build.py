"""Drawing a run folder's report."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import require_choice
from wuglab.report.page import Figure, Report, Section, Table, render_report
from wuglab.report.style import export
from wuglab.store.atomic import write_bytes
from wuglab.store.runs import RunFolder

_KINDS = {"contrast": "contrast.sections", "scope": "scope.sections", "causalgym": "causalgym"}
_PICTURES = "artifacts/pictures.png"


def _provenance(manifest: dict[str, Any]) -> Section:
    models = pd.DataFrame([{**facts, "name": name} for name, facts in manifest["models"].items()])
    packages = ", ".join(f"{name} {version}" for name, version in manifest["packages"].items())
    shown = models.assign(parameters=models["parameters"].map("{:,}".format))[
        ["name", "kind", "parameters", "layers", "dtype", "revision"]
    ]
    text = (
        f"Made with {packages}. The whole study is in manifest.json, the numbers are in tables/, and each "
        "figure is in figures/ as PDF and PNG."
    )
    return Section("Models and software", [Table(shown, "The models."), text])


def draw(folder: RunFolder) -> Path:
    """Write the derived tables, the figures and the page of a folder that this process has claimed."""
    manifest, tables = folder.finished(), folder.read_tables()
    kind = manifest["study"]["kind"]
    require_choice("kind of study", kind, _KINDS)
    pictures = folder.inside(_PICTURES).read_bytes() if _PICTURES in manifest["artifacts"] else None
    report: Report = import_module(f"wuglab.report.{_KINDS[kind]}").compose(manifest, tables, pictures)
    report.sections.append(_provenance(manifest))
    folder.write_tables(report.tables)
    images = {}
    for figure in (
        block for section in report.sections for block in section.blocks if isinstance(block, Figure)
    ):
        files = {} if isinstance(figure.plot, bytes) else export(figure.plot)
        images[figure.name] = files.get("png", figure.plot)
        for suffix, content in files.items():
            write_bytes(folder.path / "figures" / f"{figure.name}.{suffix}", content)
    write_bytes(folder.path / "report.html", render_report(report, manifest, images).encode())
    return folder.path / "report.html"
