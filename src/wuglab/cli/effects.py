"""The command for factorial designs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wuglab
from wuglab.cli import io
from wuglab.cli.studies import Folder, OnSlurm, show_findings
from wuglab.errors import WuglabError


def effects(
    file: Annotated[Path, Argument(help="A table with a row for each item and condition.")],
    model: io.ModelNames,
    regions: Annotated[
        str, Option(help="The columns that hold the sentence, in order, separated by commas.")
    ],
    factors: Annotated[str, Option(help="The columns that say which condition a row is.")],
    item: Annotated[str, Option(help="The column that says which item a row is.")] = "item",
    out: Folder = None,
    critical: Annotated[
        str | None, Option(help="The regions that the findings are about. By default, all.")
    ] = None,
    contrast: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=SUM", help="A comparison of your own, such as 'filled=what,nogap - that,nogap'."
        ),
    ] = None,
    clusters: Annotated[str | None, Option(help="Columns of words that several items share.")] = None,
    smallest: Annotated[float, Option(help="The least effect, in bits, that is worth having.")] = 0.1,
    random: Annotated[
        str | None, Option(help="The mixed model's random terms, such as '(1 | item)'.")
    ] = None,
    separator: io.Separator = None,
    chat: io.Chat = None,
    device: io.Device = "auto",
    dtype: io.Dtype = "auto",
    encoding: io.Encoding = None,
    sheet: io.Sheet = None,
    slurm: OnSlurm = False,
) -> None:
    """Measure main effects and interactions by region, and print the report's path."""
    contrasts: dict[str, str] = {}
    for given in contrast or []:
        name, equals, text = given.partition("=")
        if not equals or not name.strip() or name.strip() in contrasts:
            raise WuglabError(f"--contrast {given} needs a name of its own. Write it as NAME=SUM.")
        contrasts[name.strip()] = text
    io.reading_options("auto", None, chat=chat, separator=separator)
    report = wuglab.effects(
        model,
        file,
        regions=io.names(regions),
        factors=io.names(factors),
        item=item,
        out=out,
        critical=io.names(critical),
        contrasts=contrasts,
        clusters=io.names(clusters),
        smallest=smallest,
        random=random,
        separator=separator,
        chat=chat,
        device=device,
        dtype=dtype,
        encoding=encoding,
        sheet=sheet,
        slurm=slurm,
    )
    show_findings(report)
