"""The one exception that stands for a user's mistake."""

import difflib
import numbers
from collections.abc import Hashable, Iterable


class WuglabError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


def suggest(given: str, known: Iterable[object]) -> str:
    """The remedy for a name that is not among `known`."""
    names = [str(name) for name in known]
    close = difflib.get_close_matches(given, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def require_choice(what: str, given: object, known: Iterable[object]) -> None:
    options = list(known)
    if not isinstance(given, Hashable) or given not in options:
        raise WuglabError(f"'{given}' is not a known {what}. {suggest(str(given), options)}")


def require_whole_number(what: str, given: object, least: int, most: int | None = None) -> None:
    whole = isinstance(given, numbers.Integral) and not isinstance(given, bool)
    if not whole or int(given) < least or (most is not None and int(given) > most):  # type: ignore[call-overload]
        limits = f"from {least} to {most}" if most is not None else f"of at least {least}"
        raise WuglabError(f"{what} is {given!r}. Give a whole number {limits}.")
