"""Joining parts into one text, and finding the words in it."""

from collections.abc import Iterable, Sequence

import regex

from wuglab.errors import WuglabError

Span = tuple[int, int]

_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3000-\u303f\u30fc\uff00-\uff65]"
)
_QUOTES = "“”‘’…—"  # shared by spaced and unspaced scripts, so the letters beside them decide
_CLINGS_LEFT = regex.compile(
    r"[,;:!?%\p{Pe}\p{Pf}…]|\.(?!\d)|(?:['’](?:s|re|ve|ll|d|m|t)|n['’]t)\b|['\"](?![\w\[])", regex.IGNORECASE
)
_CLINGS_RIGHT = regex.compile(r"(?:[\p{Ps}\p{Pi}]|(?<!\S)['\"])$")


def unspaced(text: str) -> bool:
    """Whether the text holds a script that is written without spaces between words."""
    return not text.isascii() and _UNSPACED.search(text) is not None


def _gap(left: str, right: str) -> str:
    ends = left[-4:].rstrip(_QUOTES)[-1:] + right[:4].lstrip(_QUOTES)[:1]
    return "" if unspaced(ends) or _CLINGS_LEFT.match(right) or _CLINGS_RIGHT.search(left[-2:]) else " "


def join(parts: Iterable[str], separator: str | None = None) -> tuple[str, list[Span]]:
    """One text from its parts, and the span of each part in it.

    By default stray spaces around a part are dropped, and one space goes between spaced words: none in
    an unspaced script, or before punctuation. A line break at a join stays. With a `separator`, the
    parts are joined by it exactly as they are.
    """
    text, spans, between = "", [], ""
    for part in parts:
        core = part if separator is not None else part.strip()
        if core and text:
            between += part[: len(part) - len(part.lstrip())]
            text += separator if separator is not None else "\n" * between.count("\n") or _gap(text, core)
        spans.append((len(text), len(text) + len(core)))
        text += core
        if core:
            between = part[len(part.rstrip()) :]
    return text, spans


def word_spans(text: str, within: Span, segmentation: str | Sequence[str] | None = None) -> list[Span]:
    """The words of `text[within]`: split at whitespace, or as the user has segmented them."""
    start, end = within
    if not segmentation:
        return [match.span() for match in regex.finditer(r"\S+", text, pos=start, endpos=end)]
    if isinstance(segmentation, str):
        mark = next((m for m in "|/" if m in segmentation and m not in text), None)
        segmentation = segmentation.split(mark)
    spans = []
    for word in filter(None, map(str.strip, segmentation)):
        found = text.find(word, start, end)
        if found < 0 or text[start:found].strip():
            raise WuglabError(
                f"the segmentation has '{word}' where the text has '{text[start:end][:20].strip()}'. "
                "List the text's words in order, with nothing left out."
            )
        start = found + len(word)
        spans.append((found, start))
    if text[start:end].strip():
        raise WuglabError(f"the segmentation leaves out '{text[start:end].strip()[:20]}'. Add it.")
    return spans


def word_in(sentence: str, names: Sequence[str], where: str) -> int:
    """Which of the new words an exposure teaches."""
    rest, found = sentence, []
    for name in sorted(names, key=len, reverse=True):
        found += [names.index(name)] * rest.count(name)
        rest = rest.replace(name, " ")
    if len(found) != 1:
        raise WuglabError(
            f"{where}: the exposure '{sentence[:80]}' has "
            f"{'no new word' if not found else 'more than one new word'}. Write exactly one of "
            f"{', '.join(names)} in it."
        )
    return found[0]
