"""The arguments that many public functions share: their types, and the refusal of one that has no use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from wuglab.engine.loading import ModelLike as ModelLike
from wuglab.engine.modes import Parameters, Result
from wuglab.errors import WuglabError
from wuglab.store.values import Direction, Words

Models: TypeAlias = ModelLike | Sequence[ModelLike] | Mapping[Any, ModelLike]
"""One model, several, or several by the labels that the result is to give them."""

TableLike: TypeAlias = pd.DataFrame | pd.Series | str | Path | Mapping[str, Any] | Iterable[Any]
"""A table, its columns by name, its rows, a file's name, or some sentences."""

WordsLike: TypeAlias = Words | str | Path
"""What `learn` returned, or the file that it was saved in."""

Directions: TypeAlias = Direction | str | Path | Sequence[Direction | str | Path]
"""What `fit` returned or the file that it was saved in, or a list of them."""


def refusing(
    option: str, harmless: Sequence[object], reason: str
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """For an option of `score` that a function lacks, so that one set of options can serve many calls: a
    `harmless` value is dropped, and any other is refused with the `reason`."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def call(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
            if option in options and options.pop(option) not in harmless:
                raise WuglabError(f"{reason}, so it has no use for {option}. Leave it out.")
            return function(*arguments, **options)

        return call

    return decorate
