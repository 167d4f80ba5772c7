"""Whether a space goes between two parts of a text."""

from typing import NamedTuple

import regex

_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3000-\u303f\u30fc\uff00-\uff65]"
)
_SHARED = "“”‘’…—"  # by spaced and unspaced scripts, so the letters beside them decide
_DOUBLE, _SINGLE = '"“”„‟«»‹›', "'‘’‚‛"
_QUOTES = _DOUBLE + _SINGLE

_CLINGS_LEFT = regex.compile(
    r"[\p{Terminal_Punctuation}\p{Pe}\p{M}%‰٪°…\u200c\u200d]|(?:['’](?:s|re|ve|ll|d|m|t)|n['’]t)\b(?!['’])",
    regex.IGNORECASE,
)
_CLINGS_RIGHT = regex.compile(r"[\p{Ps}¿¡]")
_ELIDED = regex.compile(  # in French, Italian and Catalan
    r"(?<![\w'’])(?:[cdjlmnst]|\w*qu|(?:a|da|de|ne|su|que|be)ll|un|quest|sant|com|dov|cos)['’]$",
    regex.IGNORECASE,
)
_OPEN_SINGLE = regex.compile(rf"(?<!\w)[{_SINGLE}](?=\p{{L}}|$)(?:[^{_SINGLE}]|(?<=\w)['’](?=\w))*+$")
_MAY_CLING_RIGHT = regex.compile(r"(?:\S[\p{Pd}/]|[—#@]|(?<!\d\s?)\p{Sc})$")
_MAY_CLING_LEFT = regex.compile(r"[\p{Pd}/][^\s\d]|—")


class Gap(NamedTuple):
    """What goes at a join. It is not `sure` where the language, and not the characters, would decide."""

    text: str
    sure: bool = True


SPACE, NONE = Gap(" "), Gap("")
_PROBABLY_SPACE, _PROBABLY_NONE = Gap(" ", sure=False), Gap("", sure=False)


def unspaced(text: str) -> bool:
    """Whether the text holds a script that is written without spaces between words."""
    return not text.isascii() and _UNSPACED.search(text) is not None


def _in_quotation(text: str, mark: str) -> bool:
    """Whether the text ends inside a quotation of the mark's kind. A mark's shape does not say which way it
    faces: “ opens in English and closes in German."""
    if mark in _DOUBLE:
        return sum(map(text.count, _DOUBLE)) % 2 == 1
    return _OPEN_SINGLE.search(text) is not None


def _beside_unspaced(left: str, right: str) -> Gap | None:
    edges = left[-4:].rstrip(_SHARED)[-1:], right[:4].lstrip(_SHARED)[:1]
    if not unspaced("".join(edges)):
        return None
    if all(map(str.isalpha, edges)) and not all(map(unspaced, edges)):
        other = right if unspaced(edges[0]) else left
        return _PROBABLY_SPACE if " " in other and not unspaced(other) else _PROBABLY_NONE
    return NONE


def _before_quote(left: str, right: str) -> Gap:
    mark, following = right[0], right.lstrip(_QUOTES)[:1]
    if following.isalnum() or following in tuple("[(¿¡"):
        closed = any(other in right[1:] for other in _SINGLE)
        return SPACE if mark not in "'’" or closed or not following.isalpha() else _PROBABLY_SPACE
    if _in_quotation(left, mark):
        return SPACE if mark == "»" and left.rpartition("«")[2][:1].isspace() else NONE
    if mark not in "'’":
        return SPACE
    return _PROBABLY_NONE if mark == "’" or left[-1] == "s" else _PROBABLY_SPACE


def _after_quote(left: str, right: str) -> Gap:
    mark, before = left[-1], left[:-1]
    if not before.rstrip(_QUOTES)[-1:].strip("([ "):  # it stands at the start of a word
        if _in_quotation(before, mark) and before[-1:] == " ":
            return SPACE
        return _PROBABLY_NONE if mark == "«" else NONE
    if mark in _DOUBLE or not before[-1].isalpha() or _in_quotation(before, mark):
        return SPACE
    if _ELIDED.search(left[-12:]):
        return NONE if regex.match(r"(?i)[aeiouyhàâäèéêëìîïòôöùûüœæ\[]", right) else _PROBABLY_NONE
    return SPACE if before[-1] == "s" else _PROBABLY_SPACE


def gap(left: str, right: str) -> Gap:
    """One space between spaced words, and none in an unspaced script or inside punctuation that clings."""
    first, last = right[0], left[-1]
    if first.isascii() and first.isalnum() and first not in "nN" and last.isascii() and last.isalnum():
        return SPACE
    if found := _beside_unspaced(left, right):
        return found
    if _CLINGS_RIGHT.match(last) and last not in _QUOTES:
        return NONE
    if last in _QUOTES and (after := _after_quote(left, right)) != SPACE and not _CLINGS_LEFT.match(right):
        return after
    if regex.match(r"\.\d", right):
        return _PROBABLY_SPACE if last.isdigit() else SPACE
    if _CLINGS_LEFT.match(right):
        return _PROBABLY_NONE if regex.match(r"[.…]+\p{L}", right) else NONE
    if first in _QUOTES:
        return _before_quote(left, right)
    return _PROBABLY_SPACE if _MAY_CLING_RIGHT.search(left[-3:]) or _MAY_CLING_LEFT.match(right) else SPACE
