"""What a report is made of, and the one self-contained page that shows it."""

import base64
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

_ROWS_SHOWN = 60


@dataclass(frozen=True)
class Figure:
    """A plotnine plot, saved as `figures/NAME.png` and `.pdf`; or a PNG image as it is."""

    name: str
    plot: Any
    caption: str


@dataclass(frozen=True)
class Table:
    table: pd.DataFrame
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[str | Figure | Table]


@dataclass
class Report:
    """`tables` are derived from the run's own, and are written beside them."""

    findings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def number(value: Any, digits: int = 2) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)


def p_value(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}" if value >= 0.001 else f"{value:.1e}"


def bounded(row: Any, digits: int = 2) -> str:
    """A row of `wuglab.interval` as text."""
    mean = number(float(row["mean"]), digits)
    return (
        mean
        if pd.isna(row["low"])
        else f"{mean} [{number(float(row['low']), digits)}, {number(float(row['high']), digits)}]"
    )


def spread(summary: pd.DataFrame, rows: list[str], columns: str, digits: int = 2) -> pd.DataFrame:
    """Intervals as text, with a column for each value of `columns`."""
    text = summary.assign(text=[bounded(row, digits) for _, row in summary.iterrows()])
    return text.pivot_table(
        index=rows, columns=columns, values="text", aggfunc="first", sort=False
    ).reset_index()


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _shown(block: Table) -> dict[str, Any]:
    table = block.table
    if "model" in table and table["model"].nunique() < 2:
        table = table.drop(columns="model")
    formats = [p_value if name in ("p", "wilcoxon_p") else number for name in table.columns]
    rows = [
        [show(value) for show, value in zip(formats, row)]
        for row in table.head(_ROWS_SHOWN).astype(object).to_numpy().tolist()
    ]
    more = f" The first {_ROWS_SHOWN} of {len(table)} rows." if len(table) > _ROWS_SHOWN else ""
    return {
        "header": [str(name).replace("_", " ") for name in table.columns],
        "rows": rows,
        "caption": block.caption + more,
    }


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("wuglab.report"), autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values)


def render_report(report: Report, manifest: dict[str, Any], images: dict[str, bytes]) -> str:
    def shown(block: str | Figure | Table) -> dict[str, Any]:
        if isinstance(block, Figure):
            return {"image": base64.b64encode(images[block.name]).decode(), "caption": block.caption}
        return _shown(block) if isinstance(block, Table) else {"text": block}

    sections = [
        (section.title, [shown(block) for block in section.blocks])
        for section in report.sections
        if section.blocks
    ]
    return render("report.html", manifest=manifest, findings=report.findings, sections=sections)
