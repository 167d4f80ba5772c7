"""The commands that run studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wuglab
from wuglab import progress

Models = Annotated[
    list[str] | None, Option("--model", "-m", help="A hub name or a folder. Give it again for more models.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key of the study.")
]
Folder = Annotated[Path | None, Option("--out", "-o", help="The run folder. By default, one under runs/.")]
OnSlurm = Annotated[bool, Option("--slurm", help="Send the jobs to Slurm, and wait for them.")]


def show_findings(report: Path) -> None:
    """The answers go to standard error, and the report's path to standard output."""
    import pandas as pd

    findings = pd.read_csv(report.with_name("tables") / "findings.csv", dtype=str, keep_default_na=False)
    for row in findings.itertuples():
        progress.say(f"{row.model}, " * (findings["model"].nunique() > 1) + f"{row.question}: {row.sentence}")
    print(report.resolve())


def run(
    study: Annotated[str, Argument(help="wug, scope, causalgym, gender, mass-count, or a TOML file.")],
    model: Models = None,
    settings: Settings = None,
    out: Folder = None,
    slurm: OnSlurm = False,
) -> None:
    """Run a study, or resume it, and print its report's path."""
    from wuglab.study.files import parse_settings

    show_findings(
        wuglab.run(study, model=model, settings=parse_settings(settings or []), out=out, slurm=slurm)
    )


def demo(out: Folder = None, settings: Settings = None) -> None:
    """Run the wug study at laptop size, and print its report's path."""
    run("demo", settings=settings, out=out)


def new(study: Annotated[str, Argument(help="A bundled study.")], folder: Path) -> None:
    """Copy a bundled study into a folder, to be edited."""
    print(wuglab.new(study, folder))


def report(folders: list[Path], out: Folder = None) -> None:
    """Redraw a run without its model, or compare several."""
    show_findings(wuglab.redraw(*folders, out=out))
