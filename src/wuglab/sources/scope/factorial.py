"""The design that isolates scope: an indefinite crossed with a universal, beside words that have none."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Self

from pydantic import Field, model_validator

from wuglab.stimuli.templates import fill, slots_of
from wuglab.stimuli.validation import Strict

DETERMINERS, ANAPHORS = ("specific", "indefinite"), ("one", "many")
BASELINE, NUMERAL = "baseline", "numeral"
REGIONS = ("before", "indefinite", "after", "stop", "opening", "anaphor", "closing")
_CROSSED = ("determiner", "quantifier")

Condition = tuple[str, str]
"""A determiner and a quantifier, by their names."""


class Factorial(Strict):
    """One construction in one language. Every text may hold the items' slots, such as `{subject.sg}`.

    Attributes:
        sentence: Without its full stop, and with the slots `{determiner}` and `{quantifier}`.
        indefinite: The determiner that can take narrow scope: "a".
        specific: One that cannot: "this".
        universals: Quantifiers, by name. The verdicts rest on the first.
        baseline: The word with no scope that each quantifier is compared with: "the".
        placebos: More such words, by name.
        numeral: The sentence with the baseline, and with several of the noun said outright.
        opening: What begins the next sentence.
        one: The anaphor for one of the indefinite's noun.
        many: The anaphor for several.
        closing: What follows the anaphor. A masked model sees it, and is scored on the anaphor alone.
    """

    sentence: str
    indefinite: str = Field(min_length=1)
    specific: str = Field(min_length=1)
    universals: dict[str, str] = Field(min_length=1)
    baseline: str
    placebos: dict[str, str] = Field(min_length=3)
    numeral: str = Field(min_length=1)
    opening: str
    one: str = Field(min_length=1)
    many: str = Field(min_length=1)
    closing: str = ""

    @model_validator(mode="after")
    def _crossed(self) -> Self:
        if any(slots_of(self.sentence).count(slot) != 1 for slot in _CROSSED):
            raise ValueError("its sentence needs {determiner} and {quantifier}, once each.")
        if len(set(self.quantifiers.values())) < 1 + len(self.universals) + len(self.placebos):
            raise ValueError("its baseline, universals and placebos must all differ, in name and in text.")
        if self.indefinite == self.specific or self.one == self.many:
            raise ValueError("'indefinite' must differ from 'specific', and 'one' from 'many'.")
        return self

    @property
    def quantifiers(self) -> dict[str, str]:
        return {BASELINE: self.baseline} | self.universals | self.placebos

    @property
    def universal(self) -> str:
        return next(iter(self.universals))

    @property
    def levels(self) -> dict[str, Sequence[str]]:
        return {"determiner": DETERMINERS, "quantifier": list(self.quantifiers), "anaphor": ANAPHORS}

    @property
    def square(self) -> list[Condition]:
        """The four conditions of the interaction. Only the last has both quantifiers."""
        return list(product(DETERMINERS, (BASELINE, self.universal)))

    @property
    def conditions(self) -> list[Condition]:
        return [*product(DETERMINERS, self.quantifiers), (NUMERAL, BASELINE)]

    def _parts(self, determiner: str, quantifier: str) -> list[str]:
        if determiner == NUMERAL:
            return ["", "", self.numeral]
        before, after = self.sentence.replace("{quantifier}", self.quantifiers[quantifier]).split(
            "{determiner}"
        )
        kept = before.rstrip()  # a space goes with the word after it, as in a token
        return [kept, before[len(kept) :] + getattr(self, determiner), after]

    def templates(self) -> Iterator[str]:
        yield from (part for condition in self.conditions for part in self._parts(*condition))
        yield from (self.opening, self.one, self.many, self.closing)

    def regions(
        self, condition: Condition, anaphor: str, words: Mapping[str, str], stop: str, separator: str
    ) -> list[str]:
        """The text of each of the `REGIONS`."""
        parts = [
            *self._parts(*condition),
            stop,
            separator + self.opening,
            getattr(self, anaphor),
            self.closing,
        ]
        parts = [fill(part, words) for part in parts]
        first = next(place for place, part in enumerate(parts) if part)
        parts[first] = parts[first][0].upper() + parts[first][1:]
        return parts
