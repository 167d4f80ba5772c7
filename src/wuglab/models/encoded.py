"""A text's token ids, and which characters each stands for."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from wuglab.models.pictures import Picture


@dataclass(frozen=True, slots=True)
class Encoded:
    """A text as it is fed. `ids[first : first + len(offsets)]` are the text's own tokens.

    New word `k` has the id `vocabulary + k`, and `variant` says whose vectors it takes. `context` is the
    picture whose tokens begin `ids`, or the ids that an encoder reads.
    """

    text: str
    ids: tuple[int, ...]
    first: int
    offsets: Sequence[tuple[int, int]]
    context: Picture | tuple[int, ...] | None = None
    variant: int = 0
    word_ids: Sequence[int] = ()

    @property
    def own(self) -> range:
        return range(self.first, self.first + len(self.offsets))

    def _anchor(self, offset: tuple[int, int]) -> int:
        """The character that decides which span a token is in: its first that is not whitespace. A token of
        one space goes with the word after it, and any other token of whitespace stays where it is."""
        start, end = offset
        piece = self.text[start:end]
        if letters := piece.lstrip():
            return end - len(letters)
        return end if piece == " " and self.text[end : end + 1].strip() else start

    def tokens(self, span: tuple[int, int]) -> range:
        """The places in `ids` of the tokens that begin in a span of characters."""
        start, end = (self.first + bisect_left(self.offsets, edge, key=self._anchor) for edge in span)
        return range(start, end)

    def covering(self, span: tuple[int, int]) -> range:
        """Those tokens, and any that begins before the span and ends inside it."""
        found = self.tokens(span)
        return range(found.start - (span[0] < span[1] and bool(self.straddling(span[0]))), found.stop)

    def straddling(self, edge: int) -> str | None:
        """The token, if any, that holds characters from both sides of an edge."""
        before = bisect_left(self.offsets, edge, key=self._anchor) - 1
        if before >= 0 and self.text[edge : self.offsets[before][1]].strip():
            return self.text[slice(*self.offsets[before])]
        return None
