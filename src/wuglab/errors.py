"""The one exception that stands for a user's mistake."""

import difflib
from collections.abc import Iterable


class WuglabError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


def suggest(given: str, known: Iterable[object]) -> str:
    """The remedy for a name that is not among `known`."""
    names = [str(name) for name in known]
    close = difflib.get_close_matches(given, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def require_choice(what: str, given: object, known: Iterable[object]) -> None:
    options = list(known)
    if given not in options:
        raise WuglabError(f"'{given}' is not a known {what}. {suggest(str(given), options)}")
