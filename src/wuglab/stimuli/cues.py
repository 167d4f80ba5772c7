"""The new words in exposures, and what tells them apart."""

from collections.abc import Sequence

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
                "loss "
                "'word' never hears. Use the default recipe with no key of Adam's, or set the loss to "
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


def has_fixed_cue(sentences: Sequence[str], names: Sequence[str]) -> bool:
    """Whether new words are told apart by one ordinary word each, such as dry and wet, or one has a word that
    is all that tells it from the others."""
    frames: list[set[tuple[str, ...]]] = [set() for _ in names]
    for sentence in sentences:
        words = tuple(_WORD.findall(regex.sub(r"\L<names>", " _ ", sentence, names=names).casefold()))
        for match in new_words_in(sentence, names):
            frames[names.index(match[0])].add(words)
    constant = [set.intersection(*map(set, own)) for own in frames]
    cues = set.union(*constant) - set.intersection(*constant)
    bare = {frozenset(tuple(word for word in frame if word not in cues) for frame in own) for own in frames}
    return sum(bool(own & cues) for own in constant) > 1 or (bool(cues) and len(bare) == 1)
