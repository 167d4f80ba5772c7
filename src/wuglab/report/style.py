"""One look for every figure: fit to print, and safe for colour-blind readers."""

import io
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import cycle, islice
from typing import Any

import matplotlib
import pandas as pd
import plotnine as p9
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from wuglab.report.labels import LABELS

WIDTH, NARROW = 7.2, 5.0
"""In inches. A narrow figure can be read on a phone."""

_LEGEND_CHARACTERS, _TALLEST = 64, 20
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
_FIXED = {
    "real": "#000000",
    "language": "#0072b2",
    "vision": "#d55e00",
    "context": "#009e73",
    "readout": "#e69f00",
    "shuffled": "#cc79a7",
    "untrained": "#999999",
    "random": "#999999",
    "whole": "#000000",
}
_FIXED |= {words: _FIXED[key] for own in LABELS.values() for key, words in own.items() if key in _FIXED}
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Noto Sans SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
)


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *[name for name in _CHINESE_FONTS if name in installed][:1]]


def drawable(text: str) -> bool:
    """Whether the installed fonts have every character."""
    faces = [FT2Font(font_manager.findfont(name)) for name in _fonts()]
    return all(any(face.get_char_index(ord(character)) for face in faces) for character in text)


def ordered(values: Iterable[Any]) -> pd.Categorical:
    """Categories in order of appearance."""
    texts = [str(value) for value in values]
    return pd.Categorical(texts, categories=list(dict.fromkeys(texts)))


def in_order(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The table with these columns, and `model` with its name cut short, as ordered categories."""
    if "model" in table:
        short = table["model"].str.rsplit("/", n=1).str[-1]
        table = table.assign(
            model=ordered(short if short.nunique() == table["model"].nunique() else table["model"])
        )
    return table.assign(**{name: ordered(table[name]) for name in names})


def colours(values: Iterable[Any], scale: Any = p9.scale_colour_manual) -> Any:
    """A scale in which each condition always has the same colour."""
    names = list(dict.fromkeys(map(str, values)))
    free = cycle([colour for colour in _PALETTE if colour not in {_FIXED.get(name) for name in names}])
    chosen = {name: _FIXED.get(name) or next(free) for name in names}
    return scale(values=chosen)


def look(height: float, width: float = WIDTH) -> Any:
    return p9.theme_bw(base_size=9) + p9.theme(
        figure_size=(width, height),
        legend_position="top",
        legend_title=p9.element_blank(),
        legend_key=p9.element_blank(),
        panel_grid_minor=p9.element_blank(),
        strip_background=p9.element_rect(fill="#f0f0f0"),
    )


def panels(
    table: pd.DataFrame,
    columns: str | None,
    rows: Sequence[str] = (),
    height: float = 2.2,
    scales: str = "fixed",
) -> list[Any]:
    """Facets, with a row for each model if there are several, and a size to suit them."""
    down = [name for name in ("model", *rows) if name in table and table[name].nunique() > 1]
    count = len(table[down].drop_duplicates()) if down else 1
    facets = [p9.facet_grid(rows=down or None, cols=columns, scales=scales)] if down or columns else []
    return [*facets, look(0.9 + height * count)]


def _markers(values: pd.Series) -> Any:
    return p9.scale_shape_manual(values=list(islice(cycle("o^sDvP*Xph<>"), values.nunique())))


def _bars(table: pd.DataFrame, x: str, colour: str, reference: float | None, apart: Any) -> Any:
    """The intervals, over a dashed line at any `reference`."""
    plot = p9.ggplot(table, p9.aes(x, "mean", colour=colour, group=colour)) + colours(table[colour])
    if reference is not None:
        plot += p9.geom_hline(yintercept=reference, linetype="dashed", colour="#777777", size=0.4)
    if table["low"].notna().any():
        plot += p9.geom_linerange(
            p9.aes(ymin="low", ymax="high"), position=apart, size=0.6, show_legend=False
        )
    return plot


def share_axis() -> Any:
    return p9.scale_y_continuous(limits=(0, 1), breaks=(0, 0.5, 1), labels=("0", "0.5", "1"))


def means_with_intervals(
    table: pd.DataFrame, x: str, colour: str, reference: float | None = None, dodge: float = 0.25
) -> Any:
    """Rows of `wuglab.interval` as points, bars and lines."""
    apart = p9.position_dodge(dodge)
    return (
        _bars(table, x, colour, reference, apart)
        + p9.geom_line(position=apart, size=0.5)
        + p9.geom_point(p9.aes(shape=colour), position=apart, size=1.8)
        + _markers(table[colour])
    )


def forest(
    table: pd.DataFrame,
    rows: str,
    reference: float | None,
    group: str | None = None,
    panel: str | None = None,
    width: float = NARROW,
) -> Any:
    """Rows of `wuglab.interval` as a narrow figure, with a labelled line for each value of `rows`, a point in
    it for each of `group`, and a column for each of `panel`. The estimates' axis is the plot's `y`."""
    group = group if group and table[group].nunique() > 1 else None
    colour, shown = group or rows, in_order(table, *filter(None, (rows, group, panel)))
    lines, points = shown[rows].cat.categories, shown[colour].nunique() if group else 1
    apart = p9.position_dodge(-0.75 if group else 0)  # the first on top
    plot = _bars(shown, rows, colour, reference, apart)
    plot += p9.geom_point(
        p9.aes(shape=group) if group else None, position=apart, size=1.8, show_legend=bool(group)
    )
    across = max(1, _LEGEND_CHARACTERS // (6 + int(shown[colour].astype(str).str.len().max())))
    legend_rows = -(-points // across) if group else 0
    height = len(lines) * max(0.26, 0.11 * points) * (shown["model"].nunique() if "model" in shown else 1)
    return plot + [
        _markers(shown[colour]),
        p9.scale_x_discrete(limits=list(lines)[::-1]),
        p9.coord_flip(),
        p9.guides(colour=p9.guide_legend(nrow=max(legend_rows, 1), byrow=True)),
        p9.labs(x=""),
        *panels(shown, panel)[:-1],
        look(min(height, _TALLEST) + 0.7 + 0.25 * (bool(panel) + legend_rows), width),
        p9.theme(axis_text_y=p9.element_text(colour="black", size=9), legend_box_just="right"),
    ]


def width_of(plot: Any) -> float:
    """In inches, up to a page's."""
    return min(plot.theme.getp("figure_size", (WIDTH,))[0], WIDTH)


def export(plot: Any, formats: Sequence[str] = ("png", "pdf")) -> dict[str, bytes]:
    settings: Any = {"pdf.fonttype": 42 if len(_fonts()) == 1 else 3, "text.parse_math": False}
    with warnings.catch_warnings(), matplotlib.rc_context(settings):
        warnings.filterwarnings(
            "ignore", module="plotnine"
        )  # about groups of one point, and missing intervals
        figure, files = plot.draw(), {}
        for text in figure.findobj(Text):  # a list in plotnine's theme would give the fonts to labels in turn
            text.set_fontfamily(_fonts())
        for kind in formats:
            figure.savefig(
                buffer := io.BytesIO(),
                format=kind,
                dpi=220,
                metadata={"CreationDate": None} if kind == "pdf" else None,
            )
            figure.set_layout_engine("none")  # laid out once, for all formats
            files[kind] = buffer.getvalue()
    return files
