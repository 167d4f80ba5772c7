"""What a report is made of, and the one self-contained page that shows it."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from wuglab.errors import require_choice
from wuglab.findings import Finding
from wuglab.wording import bounded, number, p_value


@dataclass(frozen=True)
class Figure:
    """A plotnine `plot`, which is saved as `figures/NAME.png` and `.pdf`; or a PNG image's bytes."""

    name: str
    plot: Any
    caption: str


@dataclass(frozen=True)
class Table:
    """A table in a report, of which at most `rows` are shown."""

    table: pd.DataFrame
    caption: str
    rows: int = 60


Block = str | Figure | Table


@dataclass(frozen=True)
class Section:
    """A titled part of a report. Its `blocks` are paragraphs, figures and tables."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    question: str
    findings: Sequence[Finding]
    sections: Sequence[Section]

    def figures(self) -> dict[str, Figure]:
        return {b.name: b for section in self.sections for b in section.blocks if isinstance(b, Figure)}


def interval_texts(summary: pd.DataFrame, digits: int = 2) -> list[str]:
    return [bounded(row, digits) for row in summary[["mean", "low", "high"]].to_numpy()]


def spread(
    summary: pd.DataFrame, rows: list[str], columns: str, digits: int = 2, order: Sequence[str] = ()
) -> pd.DataFrame:
    """Intervals as text, with a column for each value of `columns`, in `order` or as they come."""
    text = summary.assign(_text=interval_texts(summary, digits))
    wide = text.pivot_table(index=rows, columns=columns, values="_text", aggfunc="first", sort=False)
    wide = wide[[name for name in order if name in wide] or wide.columns]
    return wide.reset_index(allow_duplicates=True)


def _table(block: Table) -> dict[str, Any]:
    table = block.table
    if list(table.columns).count("model") == 1 and table["model"].nunique() < 2:
        table = table.drop(columns="model")
    formats = [
        p_value if name in ("p", "wilcoxon_p") and column.dtype.kind == "f" else number
        for name, column in table.items()
    ]
    rows = [
        [show(value) for show, value in zip(formats, row)]
        for row in table.head(block.rows).astype(object).to_numpy().tolist()
    ]
    more = f" The first {block.rows} of {len(table)} rows." if len(table) > block.rows else ""
    return {
        "header": [str(name).replace("_", " ") for name in table.columns],
        "rows": rows,
        "caption": block.caption + more,
    }


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("wuglab.report"), autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values)


def render_report(report: Report, images: Mapping[str, bytes], widths: Mapping[str, float]) -> str:
    """Each question and its answers come first, with the figure that shows them. Then the checks, and then
    the sections, without the figures that were shown above. The images' `widths` are in inches."""
    figures = report.figures()

    def shown(block: Block) -> dict[str, Any]:
        if isinstance(block, Figure):
            image, inches = images[block.name], widths[block.name]
            return {"image": base64.b64encode(image).decode(), "inches": inches, "caption": block.caption}
        return _table(block) if isinstance(block, Table) else {"text": block}

    questions: dict[str, list[Finding]] = {}
    for finding in report.findings:
        questions.setdefault(finding.question, []).append(finding)
    groups: dict[tuple[str, ...], dict[str, list[Finding]]] = {}
    for question, answers in questions.items():
        names = tuple(dict.fromkeys(answer.figure for answer in answers if answer.figure))
        groups.setdefault(names, {})[question] = answers
    above = {name for names in groups for name in names}
    for name in above:
        require_choice("figure of the report", name, figures)
    sections = [
        (
            section.title,
            [shown(b) for b in section.blocks if not (isinstance(b, Figure) and b.name in above)],
        )
        for section in report.sections
    ]
    return render(
        "report.html",
        report=report,
        groups=[(own, [shown(figures[name]) for name in names]) for names, own in groups.items()],
        several=len({finding.model for finding in report.findings}) > 1,
        sections=[(title, blocks) for title, blocks in sections if blocks],
    )
