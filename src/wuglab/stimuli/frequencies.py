"""The probability of a sentence's words by their frequencies alone, which SLOR subtracts."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab.errors import WuglabError, require_choice
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.spacing import unspaced
from wuglab.stimuli.tables import read_table

_LAYOUTS = [("word", name) for name in ("count", "frequency", "freq", "FREQcount")]
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_RAREST = 1e-9  # below all of wordfreq's lists
_SAMPLE, _PLAIN_ENGLISH, _BETTER_FIT = 2000, 5.0, 0.3  # words; mean Zipf values


@dataclass(frozen=True)
class Unigrams:
    """`frequency` gives a word's share of all words, or 0. Such a word counts as `rarest`."""

    language: str
    frequency: Callable[[str], float]
    rarest: float

    def words(self, text: str) -> list[str]:
        return _words(text, self.language)

    def score(self, text: str) -> tuple[float, int]:
        """The words' log-probability, and their number."""
        words = self.words(text)
        return sum(math.log(self.frequency(word) or self.rarest) for word in words), len(words)

    def note(self, text: str) -> str:
        unknown = [word for word in self.words(text) if not self.frequency(word)]
        return f"no frequency for '{' '.join(unknown[:5]):.60}'" if unknown else ""


def _words(text: str, language: str) -> list[str]:
    """In lower case and without punctuation, as wordfreq counts them."""
    import wordfreq

    try:
        return wordfreq.lossy_tokenize(text, language)
    except ValueError:
        raise WuglabError(f"'{language}' is not the code of a language. Give one such as de or zh.") from None
    except ImportError:
        raise WuglabError(
            f"Finding the words of '{language}' needs a segmenter. Install it: pip install 'wordfreq[cjk]'"
        ) from None


def _counts(given: Any, language: str) -> Counter[str]:
    """The user's list. Entries that differ only in letter case are added up."""
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame(list(given.items()), columns=["word", "count"], dtype=object)
    columns = Columns(read_table(given, _LAYOUTS) if isinstance(given, str | Path) else given)
    name = columns.layout(_LAYOUTS)[1]
    cells = columns.texts(name)
    whole = [cell for cell in cells if not _THOUSANDS.fullmatch(cell.strip())]
    points_are_doubtful = len(whole) < len(cells) and all(cell.strip().isdigit() for cell in whole) and whole
    counts: Counter[str] = Counter()
    numbers = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").tolist()
    for row, (word, cell, number) in enumerate(zip(columns.texts("word"), cells, numbers)):
        if not 0 <= number < math.inf or (points_are_doubtful and "." in cell):
            raise WuglabError(
                f"{columns.where(row)}: '{cell}' is not plainly a {name}. Give a number from 0 up, not a "
                "logarithm, with no mark between thousands."
            )
        if word.strip().lower() in ("total", "sum") and 2 * number == math.fsum(numbers) and len(numbers) > 2:
            raise WuglabError(f"{columns.where(row)} is the total of the others, not a word. Delete it.")
        words = _words(word, language)
        counts[words[0] if len(words) == 1 else word] += number
    if not +counts:
        raise WuglabError(f"{columns.source} has no word with a {name} above 0. Give another list.")
    return +counts


def _require_english(texts: Sequence[str], source: str) -> None:
    """English is the default only for text that no other of wordfreq's languages fits clearly better."""
    import wordfreq

    words = _words(" ".join(sorted(set(texts))[:: max(1, len(texts) // _SAMPLE)]), "en")

    def fit(language: str) -> float:
        listed = wordfreq.get_frequency_dict(language, "small")
        return sum(math.log10(listed.get(word, 1e-7)) + 9 for word in words) / max(len(words), 1)

    if (english := fit("en")) < _PLAIN_ENGLISH:
        best = max(wordfreq.available_languages("small"), key=fit)
        better = fit(best) > english + _BETTER_FIT
        if better or sum(not word.isascii() for word in words) > len(words) / 4:
            raise WuglabError(
                f"{source} does not look like English. Name its language with --language, such as "
                f"{best if better else 'zh'}, or give --frequencies (in Python, language= or frequencies=)."
            )


def unigram_model(
    tables: Sequence[Columns], names: Sequence[str], given: Any, language: str | None
) -> Unigrams:
    """From the user's list if one is `given`, or else wordfreq's, checked against the named columns."""
    import wordfreq

    if language is not None and given is None:
        require_choice("language of wordfreq", language, sorted(wordfreq.available_languages()))
    code = language or "en"
    if given is None:
        model = Unigrams(code, lambda word: wordfreq.word_frequency(word, code), _RAREST)
    else:
        counts = _counts(given, code)
        total = counts.total()
        model = Unigrams(code, lambda word: counts[word] / total, min(counts.values()) / total)
    for columns in tables:
        texts = [text for name in names for text in columns.texts(name)]
        if language is None and given is None:
            _require_english(texts, columns.source)
        for place, text in enumerate(texts):
            if language is None and unspaced(text):
                problem = "its words have no spaces between them. Name its language with --language"
            elif not model.words(text):
                problem = "it has no word to count. Use another measure"
            else:
                continue
            raise WuglabError(f"{columns.where(place % len(columns))}: SLOR is not defined, since {problem}.")
    return model
