"""What a text may hold that changes its score, and that its writer probably did not mean."""

import unicodedata
from collections.abc import Collection

import regex

_INVISIBLE = regex.compile(r"[[\p{Z}\p{Cc}\p{Cf}]--[ \t\n\u200c\u200d]]", regex.V1)  # joiners spell words
_ODD_SPACING = regex.compile(r"\t|  | \n|\n |[ \n]\Z")
_MARKUP = regex.compile(
    r"<\|[^\s<>]+\|>|</?(?:s|mask|unk|pad|eos|bos|image|extra_id_\d+)>|\[(?:MASK|CLS|SEP|UNK|PAD)\]"
)
_BRACKETED = regex.compile(r"\[\p{L}[\w-]*\]")
SPREADSHEET_ERROR = regex.compile(r"#(?:NAME\?|N/A\b|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")
_WORTH_A_LOOK = regex.compile(r"[^ -~]|[<\[#]|  | \Z")


def unseen(text: str) -> list[str]:
    """A note for each kind of thing in the text that cannot be seen on a page."""
    notes = []
    if hidden := _INVISIBLE.search(text):
        name = unicodedata.name(hidden[0], f"control character (U+{ord(hidden[0]):04X})")
        notes.append(f"an invisible {name.lower()} at character {hidden.start()}")
    if spacing := _ODD_SPACING.search(text):
        notes.append(f"odd spacing ({spacing[0]!r}) at character {spacing.start()}")
    if len(unicodedata.normalize("NFC", text)) < len(text):
        notes.append("an accent that is stored apart from its letter")
    return notes


def oddities(text: str, new_words: Collection[str] = ()) -> list[str]:
    """A note for each kind of doubtful thing in the text."""
    if not _WORTH_A_LOOK.search(text):
        return []
    notes = unseen(text)
    if "\ufffd" in text:
        notes.append("a replacement character, left by a wrong encoding")
    if error := SPREADSHEET_ERROR.search(text):
        notes.append(f"the spreadsheet error '{error[0]}'")
    if markup := _MARKUP.search(text):
        notes.append(f"'{markup[0]}' is a model's special token, not text")
    for word in _BRACKETED.findall(text):
        if word not in new_words and not _MARKUP.match(word):
            return [*notes, f"'{word}' is not among the learned words, so it is scored as it is spelled"]
    return notes
