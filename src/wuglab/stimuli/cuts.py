"""Noticing an unquoted comma in a sentence, which moves its second half into the next column.

The row then has a cell too many. That goes unseen if its last cell is empty, or was left out.
"""

import warnings
from collections.abc import Sequence

import regex

from wuglab.errors import WuglabError
from wuglab.stimuli.rows import Rows, blank

_FINISHED = regex.compile(r"\p{Sentence_Terminal}[\p{Quotation_Mark}\p{Pe}\s]*$")
_NO, _PERHAPS, _SURELY = range(3)


class _File:
    """What the rows of a file have in common. `places` are its columns of stimuli."""

    def __init__(self, body: Sequence[list[str]], width: int, places: set[int]) -> None:
        self.width, self.places, self.count = width, places, len(body)
        self.ragged = any(len(row) < width for row in body)
        self.all_longer = all(len(row) > width for row in body)
        self.unfilled = sum(len(row) < width or blank(row[width - 1]) for row in body)
        self.spaced = width > 2 and all(cell[:1] in " " for row in body for cell in row[1:])
        self.finished = {p for p in places if any(_FINISHED.search("".join(row[p : p + 1])) for row in body)}

    def cut(self, row: list[str], place: int) -> int:
        """Whether the stimulus at a place goes on in the next cell."""
        gap = row[place + 1].startswith(" ") and not self.spaced
        unfinished = not _FINISHED.search(row[place])
        if len(row) > self.width:
            return _SURELY if gap or (unfinished and self.unfilled and not self.all_longer) else _NO
        filled = len(row) == self.width and not blank(row[-1])
        if place + 1 in self.places:  # a continuation may well begin with a space
            may_shift = filled and self.ragged and self.width - 1 not in self.places
            return _SURELY if gap and unfinished and may_shift else _NO
        if gap and unfinished:
            return _SURELY if filled and (self.ragged or self.unfilled == self.count - 1) else _PERHAPS
        return _PERHAPS if self.ragged and (gap or (unfinished and place in self.finished)) else _NO


def check_cuts(rows: Rows, lines: Sequence[str], source: str, delimiter: str, places: set[int]) -> None:
    """Refuse a stimulus that is surely cut in two, and warn of one that may be."""
    (first, header), *body = [(number, row) for number, row in rows if not all(map(blank, row))]
    file, doubtful = _File([row for _, row in body], len(header), places), None
    problem = (
        "more cells than were meant, it seems. Put double quotes around each cell that holds the separator, "
        "and give every row as many cells as the header."
    )
    for number, row in body:
        for place in places:
            pair = row[place : place + 2]
            if len(pair) == 2 and not any(map(blank, pair)) and (cut := file.cut(row, place)):
                if delimiter.join(pair) not in lines[number - first]:  # so one of them is quoted
                    continue
                if cut == _SURELY:
                    raise WuglabError(f"{source}, row {number}: {problem}")
                doubtful = doubtful or number
    if doubtful:
        warnings.warn(f"{source}, row {doubtful}: {problem}", stacklevel=2)
