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
    r"[\p{Terminal_Punctuation}\p{Pe}\p{M}%‰٪°…\u200c\u200d]",
)
_CLITIC = regex.compile(r"(?:['’ʼ](?:s|re|ve|ll|d|m|t)|n['’ʼ]t)(?![\w'’-])", regex.IGNORECASE)
_NEGATED = regex.compile(
    r"\b(?:ca|wo|ai|sha|do|does|did|is|are|was|were|ha[sd]|have|\w+ould|must|need)n$", regex.I
)
_SPACED_IN_FRENCH = tuple(";:?!%")
_SPACE_ENDS_CLAUSE = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_CLINGS_RIGHT = regex.compile(r"[\p{Ps}¿¡\u200c\u200d]")
_ELIDED = regex.compile(  # in French, Italian and Catalan
    r"(?<![\w'’])(?:[cdjlmnst]|\w*qu|(?:a|da|de|ne|su|que|be)ll|un|quest|sant|com|dov|cos)['’ʼ]$",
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


def _beside_unspaced(left: str, right: str, typed: bool) -> Gap | None:
    edges = left[-4:].rstrip(_SHARED)[-1:], right[:4].lstrip(_SHARED)[:1]
    if not unspaced("".join(edges)):
        return None
    other, edge = (right, edges[1]) if unspaced(edges[0]) else (left, edges[0])
    if unspaced(edge) or not any(map(str.isalpha, edges)):
        return SPACE if typed and _SPACE_ENDS_CLAUSE.search("".join(edges)) else NONE
    phrase = " " in other and not unspaced(other)
    if all(map(str.isalpha, edges)) or (other is left and edge in tuple(".,:;?!") and not unspaced(left)):
        return _PROBABLY_SPACE if phrase else _PROBABLY_NONE
    return NONE


def _before_quote(left: str, right: str) -> Gap:
    mark, following = right[0], right.lstrip(_QUOTES)[:1]
    if following.isalnum() or following in tuple("[(¿¡"):
        closed = any(other in right[1:] for other in _SINGLE)
        return SPACE if mark not in "'’" or closed or not following.isalpha() else _PROBABLY_SPACE
    if _in_quotation(left, mark):
        return SPACE if mark == "»" and left.rpartition("«")[2][:1].isspace() else NONE
    if mark == "”" or (
        mark in '"“»' and left[-1] in ".?!" and not following.strip()
    ):  # opened in another row?
        return _PROBABLY_NONE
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


def gap(left: str, right: str, typed: bool) -> Gap:
    """One space between spaced words, and none in an unspaced script or inside punctuation that clings.

    A space that was `typed` at the join settles what would be a guess. Where it is dropped and could have
    been meant, the gap is not sure.
    """
    first, last = right[0], left[-1]
    if first.isascii() and first.isalnum() and first not in "nN" and last.isascii() and last.isalnum():
        return SPACE
    found = _beside_unspaced(left, right, typed) or _between_spaced(left, right)
    if typed and not found.sure:
        return SPACE
    if typed and found == NONE and (right.startswith(_SPACED_IN_FRENCH) or _CLITIC.match(right)):
        return _PROBABLY_NONE
    return found


def _between_spaced(left: str, right: str) -> Gap:
    first, last = right[0], left[-1]
    if _CLINGS_RIGHT.match(last) and last not in _QUOTES:
        return NONE
    if clitic := _CLITIC.match(right):
        return (
            _PROBABLY_SPACE if clitic[0][1:] == "t" and not _NEGATED.search(left[-8:]) else NONE
        )  # Dutch has a word 't
    quoted = last in _QUOTES or (last == "ʼ" and _ELIDED.search(left[-12:]))
    if quoted and (after := _after_quote(left, right)) != SPACE and not _CLINGS_LEFT.match(right):
        return after
    if regex.match(r"\.\d", right):
        return _PROBABLY_SPACE if last.isdigit() else SPACE
    if _CLINGS_LEFT.match(right):
        return _PROBABLY_NONE if regex.match(r"[.…]+\p{L}", right) else NONE
    if first in _QUOTES:
        return _before_quote(left, right)
    return _PROBABLY_SPACE if _MAY_CLING_RIGHT.search(left[-3:]) or _MAY_CLING_LEFT.match(right) else SPACE
