"""The new words in exposures, and what tells them apart."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd
import regex

from wuglab.errors import WuglabError

_WORD = regex.compile(r"\p{Han}|[^\W\p{Han}]+")


def new_words_in(text: str, names: Sequence[str]) -> list[regex.Match[str]]:
    """Where the new words stand in a text. Of two that begin at one place, the longer is meant."""
    return list(regex.finditer(r"\L<names>", text, names=names))


def require_cue_before(sentences: Sequence[str], names: Sequence[str], levels: int) -> None:
    """Refuse exposures in which two words of one set of `levels` differ only in what follows them."""
    sides: list[tuple[set[str], set[str]]] = [(set(), set()) for _ in names]
    for sentence in sentences:
        for match in new_words_in(sentence, names):
            before, after = sides[names.index(match[0])]
            before.add(sentence[: match.start()].strip())
            after.add(sentence[match.end() :].strip())
    seen: dict[tuple[int, frozenset[str]], int] = {}
    for word, (before, after) in enumerate(sides):
        other = seen.setdefault((word // levels, frozenset(before)), word)
        if sides[other][1] != after:
            raise WuglabError(
                f"The exposures of {names[other]} and {names[word]} differ only after the word, which the "
                "loss 'word' never hears. Use the default recipe with no key of Adam's, or set the loss to "
                "'sentence'."
            )


def words_in_exposure(sentence: str, names: Sequence[str], where: str) -> tuple[int, ...]:
    """Which of the new words an exposure teaches, in order."""
    found = tuple(names.index(match[0]) for match in new_words_in(sentence, names))
    if not found:
        raise WuglabError(
            f"{where}: the exposure '{sentence[:80]}' has no new word. Write one of {', '.join(names):.200} "
            "in it."
        )
    return found


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def has_fixed_cue(sentences: Sequence[str], names: Sequence[str]) -> bool:
    """Whether new words are told apart, in most exposures, by one ordinary word each, such as dry and wet; or
    one has such a word, and little else tells it from the others."""
    frames: list[set[tuple[str, ...]]] = [set() for _ in names]
    for sentence in sentences:
        words = tuple(_words(regex.sub(r"\L<names>", " _ ", sentence, names=names)))
        for match in new_words_in(sentence, names):
            frames[names.index(match[0])].add(words)
    counts = pd.DataFrame([Counter(word for frame in own for word in set(frame)) for own in frames])
    shares = counts.fillna(0).div([len(own) for own in frames], axis=0)
    cued = shares - shares.min() > 0.5
    cues = set(cued.columns[cued.any()])
    bare = [{tuple(word for word in frame if word not in cues) for frame in own} for own in frames]
    alike = 2 * len(set.intersection(*bare)) > max(map(len, bare))
    return bool(cued.any(axis=1).sum() > 1 or (cues and alike))


def neighbours(before: str, after: str) -> set[tuple[str, str]]:
    """The words on either side of a place, each with its side."""
    return {("before", word) for word in _words(before)[-1:]} | {
        ("after", word) for word in _words(after)[:1]
    }


def taught_neighbours(sentences: Sequence[str], names: Sequence[str]) -> list[set[tuple[str, str]]]:
    """For each new word, all its `neighbours` in the exposures."""
    found: list[set[tuple[str, str]]] = [set() for _ in names]
    for sentence in sentences:
        for match in new_words_in(sentence, names):
            found[names.index(match[0])] |= neighbours(sentence[: match.start()], sentence[match.end() :])
    return found
