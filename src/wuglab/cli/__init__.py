"""The command line. Nothing heavy is imported until a command needs it."""

import os
import sys
import warnings
from io import TextIOWrapper
from typing import Any

import typer
from typer.core import TyperCommand

from wuglab import __version__, progress
from wuglab.cli import check, effects, pairs, scoring, studies
from wuglab.errors import WuglabError


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given several, of which only the last would count.
    After Ctrl-C, it says what is kept."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple and not getattr(option, "is_flag", True):
                raise WuglabError(f"{option.opts[0]} is given twice, and takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            for note in getattr(interrupt, "__notes__", ()):
                progress.say(f"Interrupted. {note}")
            raise


app = typer.Typer(
    help="Linguistic experiments on language and vision-language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    studies.demo,
    scoring.score,
    pairs.pairs,
    scoring.suite,
    effects.effects,
    studies.run,
    studies.new,
    check.check,
    studies.report,
):
    app.command(cls=_Command)(command)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(f"wuglab {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake exits 2 with one message; a failing disk exits 1 with one. An error's notes say
    what is kept."""
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        with progress.shown(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            app(arguments, prog_name="wuglab")
    except WuglabError as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        remedy = "Free some space or mend the path, and give the command again."
        print(f"Error: {error}. {remedy}", *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(1)
