"""Joining parts into one text, and finding the words in it."""

from collections.abc import Iterable, Sequence

import regex

from wuglab.errors import WuglabError
from wuglab.stimuli.spacing import gap

Span = tuple[int, int]

_NO_BREAK = ("\u00a0", "\u202f")


def with_newlines(text: str) -> str:
    """The text with every kind of line end as a newline."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _between(text: str, core: str, typed: str, doubts: list[str]) -> str:
    """What goes between the text so far and the next part, given the whitespace `typed` there."""
    if typed in _NO_BREAK and (core[0] in ";:?!»" or text[-1] == "«"):  # as French is typeset
        return typed
    found = gap(text, core, bool(typed))
    if not found.sure:
        doubts.append(
            f"{'a' if found.text else 'no'} space is a guess in '{text[-12:]}{found.text}{core[:12]}'"
        )
    return found.text


def join(
    parts: Iterable[str], separator: str | None = None, doubts: list[str] | None = None
) -> tuple[str, list[Span]]:
    """One text from its parts, and the span of each part in it.

    By default stray spaces around a part are dropped, and `spacing.gap` says what goes between parts. Where
    that is a guess, a note is added to `doubts`. A line break at a join stays,
    and belongs to the later part only if it was typed there. With a `separator`, the parts are joined by it
    as they are.
    """
    text, spans, trailing = "", [], ""
    for part in map(with_newlines, parts):
        core = part if separator is not None else part.strip()
        if not core:
            trailing += part
        elif separator is not None:
            text += separator if text else ""
        else:
            leading = part[: len(part) - len(part.lstrip())]
            if text and "\n" in trailing + leading:
                text, core = text + "\n" * trailing.count("\n"), "\n" * leading.count("\n") + core
            elif text:
                text += _between(text, core, trailing + leading, [] if doubts is None else doubts)
            trailing = part[len(part.rstrip()) :]
        spans.append((len(text), len(text) + len(core)))
        text += core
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
