"""Tokenising text that holds new words, so that each is one token and all around it is as for a real word."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenizers import AddedToken, Tokenizer

from wuglab.errors import WuglabError

_STAND_INS = "qz0жՔ"  # letters that seldom share a token with their neighbours


class Tokenised(NamedTuple):
    """The parts of a `tokenizers.Encoding` that are used."""

    ids: list[int]
    offsets: list[tuple[int, int]]
    sequence_ids: list[int | None]
    word_ids: list[int | None]


class NewWords:
    """Gives new word `k` the id `first + k`. It takes the one space before it, as a real word's token does.

    The words are added tokens of `extended`. Some tokenizers, such as SentencePiece's, take what follows an
    added token for a new text and put a space before it. For those, letters stand in for each new word, and
    their tokens are then replaced.
    """

    def __init__(self, plain: Tokenizer, names: Sequence[str], first: int) -> None:
        for name in names:
            if plain.token_to_id(name) is not None:
                raise WuglabError(
                    f"'{name}' is already a token of this model. Write the new word as '[{name}]'."
                )
        self._plain, self.extended = plain, Tokenizer.from_str(plain.to_str())
        spellings = {space + name: first + k for k, name in enumerate(names) for space in ("", " ")}
        self.extended.add_tokens([AddedToken(spelling, normalized=False) for spelling in spellings])
        self._ids = {self.extended.token_to_id(spelling): i for spelling, i in spellings.items()}
        self._by_name = {name: spellings[name] for name in names}
        self._pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
        self._adds_space = any(
            self.extended.encode(f"a {names[0]}{rest}", add_special_tokens=False).ids[-2:]
            != [
                self.extended.token_to_id(" " + names[0]),
                plain.encode("a cat" + rest, add_special_tokens=False).ids[-1],
            ]
            for rest in (".", " a")
        )

    def encode(self, texts: Sequence[str], special: bool) -> list[Any]:
        if self._adds_space:
            return [self._by_stand_ins(text, special) for text in texts]
        return [
            Tokenised(
                [self._ids.get(i, i) for i in found.ids], found.offsets, found.sequence_ids, found.word_ids
            )
            for found in self.extended.encode_batch(texts, add_special_tokens=special)
        ]

    def _by_stand_ins(self, text: str, special: bool) -> Tokenised:
        for letter in _STAND_INS:
            if found := self._replaced(text, letter, special):
                return found
        raise WuglabError(
            f"A new word in '{text[:60]}' cannot be told from its neighbour. Put a space there."
        )

    def _replaced(self, text: str, letter: str, special: bool) -> Tokenised | None:
        """None if a token holds both a stand-in's letter and something else."""
        stood = self._pattern.sub(lambda word: letter * len(word[0]), text)
        found = self._plain.encode(stood, add_special_tokens=special)
        tokens = list(zip(found.ids, found.offsets, found.sequence_ids, found.word_ids))
        own = [place for place, token in enumerate(tokens) if token[2] is not None]
        starts, ends = ([tokens[place][1][side] for place in own] for side in (0, 1))
        for word in reversed(list(self._pattern.finditer(text))):
            start = word.start() - (text[word.start() - 1 : word.start()] == " ")
            first, stop = bisect_left(ends, start + 1), bisect_left(starts, word.end())
            if first >= stop or text[starts[first] : start].strip() or ends[stop - 1] > word.end():
                return None
            new = (self._by_name[word[0]], (start, word.end()), *tokens[own[first]][2:])
            tokens[own[first] : own[stop - 1] + 1] = [new]
        return Tokenised(*([token[part] for token in tokens] for part in range(4)))  # type: ignore[arg-type]
