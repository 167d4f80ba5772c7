"""From texts to token ids with character offsets. The whole text is tokenised once, frame and all."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import regex
from tokenizers import Tokenizer

from wuglab.errors import WuglabError
from wuglab.models.encoded import Encoded
from wuglab.models.frames import RAW, Frame, chat_template_owner, render_frame
from wuglab.models.new_words import NewWords
from wuglab.models.pictures import Picture, PictureEncoder
from wuglab.stimuli.spacing import unspaced
from wuglab.store.digests import digest

_ENDS_WORD = regex.compile(r"""[\s\p{Terminal_Punctuation}\p{Pe}"“”«»…—]""")
_BATCH = 2048
_CONTROLS = {code: f"<0x{code:02X}>" for code in range(32) if chr(code) not in "\t\n\r"}


def _word_ids(text: str, given: Sequence[int | None], offsets: Sequence[tuple[int, int]]) -> list[int]:
    """Which tokens make one word. A tokenizer that splits only at spaces would take a whole Chinese sentence
    for one, so in an unspaced script only pieces of the same character stay together."""
    found = [0]
    for before, after, (start, cut), (edge, end) in zip(given, given[1:], offsets, offsets[1:]):
        found.append(found[-1] + (before != after or (edge >= cut and unspaced(text[start:end]))))
    return found


def _own(sequence_ids: Sequence[int | None]) -> tuple[int, int]:
    """Where a text's own tokens begin and end, among those that the tokenizer puts around them."""
    own = [i for i, sequence in enumerate(sequence_ids) if sequence is not None]
    return (own[0], own[-1] + 1) if own else (0, 0)


class Tokens:
    """A model's tokenizer. It works on private copies, so the user's own is never changed.

    `rows` are the sizes of the model's two embedding matrices. Ids below `known` are in all three, and
    those from `vocabulary` on are free for new words. `lead` is what is fed before raw text.
    """

    def __init__(
        self,
        tokenizer: Any,
        kind: str,
        rows: Sequence[int],
        lead: tuple[int, ...],
        pictures: PictureEncoder | None,
    ) -> None:
        self.tokenizer, self.kind, self.pictures = tokenizer, kind, pictures
        self.known, self.vocabulary = min(len(tokenizer), *rows), max(len(tokenizer), *rows)
        self.lead, self.start = lead, lead[0] if lead else None
        self._input_rows = rows[0]
        self._processor = pictures and pictures.processor
        self._new_words: dict[tuple[str, ...], NewWords] = {}
        self._plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._plain.no_truncation()
        self._plain.no_padding()
        self.specials = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.ends = {i for i in (tokenizer.eos_token_id, tokenizer.sep_token_id) if i is not None}
        self.unknown = tokenizer.unk_token_id if tokenizer.unk_token_id not in (*self.ends, *lead) else None

    @property
    def digest(self) -> str:
        """Of the vocabulary, its rules and its special tokens, and the handling of images."""
        specials = [sorted(self.specials), sorted(self.ends), self.unknown, self.tokenizer.mask_token_id]
        return digest([self._plain.to_str(), specials, self.pictures])

    @property
    def has_chat(self) -> bool:
        return (
            self.kind in ("causal", "vision")
            and chat_template_owner(self.tokenizer, self._processor) is not None
        )

    def _with(self, names: tuple[str, ...]) -> NewWords:
        if names not in self._new_words:
            self._new_words[names] = NewWords(self._plain, names, self.vocabulary)
        return self._new_words[names]

    def frame_text(self, frame: Frame, image: bool = False) -> str:
        """The text before the user's, apart from a start token that is added as an id."""
        if frame.chat is not None:
            if self.kind not in ("causal", "vision"):
                raise WuglabError("Only causal models take a chat frame. Leave out the chat prompt.")
            if self.pictures and (mark := self.pictures.mark_in(frame.chat)):
                raise WuglabError(
                    f"The chat prompt holds '{mark}'. Take it out: a row's image is put in place for you."
                )
            return render_frame(self.tokenizer, self._processor, frame.chat, image)
        lead = " " * (frame.start == "space")
        if image and self.pictures:
            start = "" if frame.start == "none" else self.decode(self.lead)
            return start + self.pictures.placeholder + lead
        return lead

    def encode(
        self,
        texts: Sequence[str],
        frame: Frame = RAW,
        names: tuple[str, ...] = (),
        images: Sequence[Any] | None = None,
        where: Callable[[int], str] = lambda row: f"text {row + 1}",
        chats: Sequence[str] | None = None,
    ) -> list[Encoded]:
        """Each text in the frame, or in a chat whose user's turn is its own entry of `chats`."""
        frames = [Frame(frame.start, chat) for chat in chats] if chats else [frame] * len(texts)
        pictures = self._pictures(images or [None] * len(texts), frames, where)
        plain = {each: self.frame_text(each) for each in set(frames)}
        heads = [picture.tail if picture else plain[each] for picture, each in zip(pictures, frames)]
        masked, lacking = self.kind == "masked", self.known < len(self.tokenizer)
        encoded = []
        for at in range(0, len(texts), _BATCH):
            wholes = [head + text for head, text in zip(heads[at : at + _BATCH], texts[at : at + _BATCH])]
            results = (
                self._with(names).encode(wholes, masked)
                if names
                else self._plain.encode_batch(wholes, add_special_tokens=masked)
            )
            for row, result in enumerate(results, at):
                ids, offsets = result.ids, result.offsets
                skip, picture, frame = len(heads[row]), pictures[row], frames[row]
                if lacking and any(self.known <= i < self.vocabulary for i in ids):
                    raise WuglabError(
                        f"{where(row)}: the model has no vector for one of this text's tokens. Check that "
                        "the tokenizer is the model's own."
                    )
                first, last = 0, len(ids)
                if masked:
                    first, last = _own(result.sequence_ids)
                elif picture or frame.chat is not None:
                    first = sum(end <= skip for _, end in offsets)
                lead = picture.ids if picture else self._lead(ids, frame)
                if not lead and not masked and frame.start != "none" and not first:
                    first = len(self.lead)  # the text brought its own start
                if first >= last:
                    raise WuglabError(
                        f"{where(row)}: the text has no tokens for this model. Mend or delete it."
                    )
                offsets = offsets[first:last]
                if skip:
                    offsets = [(max(start - skip, 0), max(end - skip, 0)) for start, end in offsets]
                words = _word_ids(texts[row], result.word_ids[first:last], offsets) if masked else ()
                encoded.append(
                    Encoded(texts[row], (*lead, *ids), len(lead) + first, offsets, picture, 0, words)
                )
        return encoded

    def _lead(self, ids: list[int], frame: Frame) -> tuple[int, ...]:
        """The start token, unless the ids begin with one."""
        if self.kind != "seq2seq":
            if self.kind == "masked" or frame.start == "none":
                return ()
            if ids and frame.chat is not None and ids[0] in self.specials:
                return ()
            if self.lead and tuple(ids[: len(self.lead)]) == self.lead:
                return ()
        if not self.lead:
            raise WuglabError("This model has no start token. Score with the start 'none'.")
        if max(self.lead) >= self._input_rows:
            raise WuglabError(
                f"The model has no vector for its tokenizer's start token, {self.decode(self.lead)}. Check "
                "that the tokenizer is the model's own, or score with the start 'none'."
            )
        return self.lead

    def _pictures(
        self, images: Sequence[Any], frames: Sequence[Frame], where: Callable[[int], str]
    ) -> list[Picture | None]:
        made: dict[Any, Picture] = {}
        pictures: list[Picture | None] = []
        for row, (image, frame) in enumerate(zip(images, frames)):
            key = (image if image.__hash__ else id(image), frame)
            if image is not None and key not in made:
                if self.pictures is None:
                    raise WuglabError(
                        f"{where(row)} has an image, but this model reads only text. "
                        "Use a vision-language model, or rename the column 'image'."
                    )
                try:
                    made[key] = self.pictures.prepare(image, self.frame_text(frame, image=True))
                except WuglabError as error:
                    raise WuglabError(f"{where(row)}: {error}") from None
            pictures.append(made.get(key))
        return pictures

    def encode_sources(self, texts: Sequence[str]) -> list[Encoded]:
        """Texts as an encoder reads them."""
        found = []
        for text, result in zip(texts, self._plain.encode_batch(list(texts))):
            first, last = _own(result.sequence_ids)
            found.append(Encoded(text, tuple(result.ids), first, result.offsets[first:last]))
        return found

    def of_words(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's ids as it stands after a space, or none if one is the unknown token."""
        results = self._plain.encode_batch(["a " + word for word in words], add_special_tokens=False)
        return [[] if self.unknown in result.ids[1:] else result.ids[1:] for result in results]

    def single(self, words: Sequence[str]) -> list[int | None]:
        """Each word's id as it stands after a space, or None if it is not one known token."""
        return [ids[0] if len(ids) == 1 else None for ids in self.of_words(words)]

    def pieces(self, ids: Sequence[int], names: Sequence[str] = ()) -> list[str]:
        """Tokens as the vocabulary spells them, with control characters made visible."""
        return [
            names[i - self.vocabulary]
            if i >= self.vocabulary
            else (self._plain.id_to_token(i) or f"<{i}>").translate(_CONTROLS)
            for i in ids
        ]

    def decode(self, ids: Sequence[int], names: tuple[str, ...] = ()) -> str:
        backend = self._with(names).extended if names else self._plain
        known: list[Any] = [
            backend.token_to_id(" " + names[i - self.vocabulary]) if i >= self.vocabulary else i for i in ids
        ]
        return backend.decode(known, skip_special_tokens=False)

    @cached_property
    def space_initial(self) -> frozenset[int]:
        """The tokens that begin with a space. Empty for a vocabulary that marks the inside of words
        instead."""
        mark = next((m for m in "Ġ▁" if m in "".join(self._plain.encode("a b").tokens)), None)
        return frozenset(i for token, i in self._plain.get_vocab().items() if token[:1] == mark)

    @cached_property
    def word_ends(self) -> frozenset[int]:
        """The tokens before which a word is over: special ones, and those that begin with whitespace or with
        closing punctuation. A hyphen or an apostrophe carries the word on."""
        letter = self._plain.encode("a", add_special_tokens=False).ids
        skip = len(self._plain.decode(letter))
        others = [i for i in range(self.known) if i not in self.space_initial]
        texts = self._plain.decode_batch([[*letter, i] for i in others])
        found = {i for i, text in zip(others, texts) if _ENDS_WORD.match(text, skip)}
        return self.space_initial | found | (self.specials - {self.unknown})
