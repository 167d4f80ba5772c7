"""From texts to token ids with character offsets. The whole text is tokenised once, frame and all."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from tokenizers import AddedToken, Tokenizer
from tokenizers.pre_tokenizers import Metaspace

from wuglab.errors import WuglabError
from wuglab.models.encoded import Encoded
from wuglab.models.frames import RAW, Frame, chat_template_owner, render_frame
from wuglab.models.pictures import Picture, Pictures
from wuglab.stimuli.text import unspaced

_BATCH = 2048


def _word_ids(text: str, given: Sequence[int | None], offsets: Sequence[tuple[int, int]]) -> list[int]:
    """Which tokens make one word. A tokenizer that splits only at spaces would take a whole Chinese sentence
    for one, so in an unspaced script only pieces of the same character stay together."""
    found = [0]
    for before, after, (start, cut), (edge, end) in zip(given, given[1:], offsets, offsets[1:]):
        found.append(found[-1] + (before != after or (edge >= cut and unspaced(text[start:end]))))
    return found


class Tokens:
    """A model's tokenizer. It works on private copies, so the user's own is never changed.

    `rows` are the sizes of the model's two embedding matrices. Ids below `known` are in all three, and
    those from `vocabulary` on are free for new words.
    """

    def __init__(
        self, tokenizer: Any, config: Any, kind: str, rows: Sequence[int], pictures: Pictures | None
    ) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise WuglabError(
                "This model's tokenizer gives no character offsets. Use one with a tokenizer.json."
            )
        self.tokenizer, self.kind, self.pictures = tokenizer, kind, pictures
        self.known, self.vocabulary = min(len(tokenizer), *rows), max(len(tokenizer), *rows)
        self._processor = pictures and pictures.processor
        self._backends: dict[tuple[str, ...], Tokenizer] = {}
        self._specials = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        configured = getattr(config.get_text_config(), "bos_token_id", None)
        starts = [
            tokenizer.bos_token_id,
            tokenizer.cls_token_id,
            configured if configured in self._specials else None,
        ]
        if kind == "seq2seq":
            starts = [config.decoder_start_token_id]
        self.start: int | None = next((i for i in [*starts, tokenizer.eos_token_id] if i is not None), None)
        self.ends = {i for i in (tokenizer.eos_token_id, tokenizer.sep_token_id) if i is not None}
        self.unknown = (
            tokenizer.unk_token_id if tokenizer.unk_token_id not in (*self.ends, self.start) else None
        )

    @property
    def has_chat(self) -> bool:
        return (
            self.kind in ("causal", "vision")
            and chat_template_owner(self.tokenizer, self._processor) is not None
        )

    def _backend(self, names: tuple[str, ...] = ()) -> Tokenizer:
        if names not in self._backends:
            backend = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
            backend.no_truncation()
            backend.no_padding()
            if (
                names
                and isinstance(backend.pre_tokenizer, Metaspace)
                and backend.pre_tokenizer.prepend_scheme == "always"
            ):
                backend.pre_tokenizer.prepend_scheme = "first"  # or a stray space would follow a new word
            for name in names:
                if backend.token_to_id(name) is not None:
                    raise WuglabError(
                        f"'{name}' is already a token of this model. Write the new word as '[{name}]'."
                    )
            # A new word takes the one space before it, as a real word's token does.
            backend.add_tokens(
                [AddedToken(space + name, normalized=False) for name in names for space in ("", " ")]
            )
            self._backends[names] = backend
        return self._backends[names]

    def frame_text(self, frame: Frame, image: bool = False) -> str:
        """The text before the user's, apart from a start token that is added as an id."""
        if frame.chat is not None:
            if self.kind not in ("causal", "vision"):
                raise WuglabError("Only causal models take a chat frame. Leave out the chat prompt.")
            return render_frame(self.tokenizer, self._processor, frame.chat, image)
        lead = " " * (frame.start == "space")
        if image and self.pictures:
            start = "" if frame.start == "none" or self.start is None else self.decode([self.start])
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
        backend = self._backend(names)
        new = {
            backend.token_to_id(s + name): self.vocabulary + k
            for k, name in enumerate(names)
            for s in ("", " ")
        }
        pictures = self._pictures(images or [None] * len(texts), frames, where)
        plain = {each: self.frame_text(each) for each in set(frames)}
        heads = [picture.tail if picture else plain[each] for picture, each in zip(pictures, frames)]
        masked, lacking = self.kind == "masked", self.known < len(self.tokenizer)
        encoded = []
        for at in range(0, len(texts), _BATCH):
            wholes = [head + text for head, text in zip(heads[at : at + _BATCH], texts[at : at + _BATCH])]
            for row, result in enumerate(backend.encode_batch(wholes, add_special_tokens=masked), at):
                ids = [new.get(i, i) for i in result.ids] if new else result.ids
                offsets, skip, picture, frame = result.offsets, len(heads[row]), pictures[row], frames[row]
                if lacking and any(self.known <= i < self.vocabulary for i in ids):
                    raise WuglabError(
                        f"{where(row)}: the model has no vector for one of this text's tokens. Check that "
                        "the tokenizer is the model's own."
                    )
                first, last = 0, len(ids)
                if masked:
                    own = [i for i, sequence in enumerate(result.sequence_ids) if sequence is not None]
                    first, last = (own[0], own[-1] + 1) if own else (0, 0)
                elif picture or frame.chat is not None:
                    first = sum(end <= skip for _, end in offsets)
                lead = picture.ids if picture else self._lead(ids, frame)
                if not lead and not masked and frame.start != "none":
                    first = max(first, 1)  # the text brought its own start token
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
        if self.kind == "masked" or (frame.start == "none" and self.kind != "seq2seq"):
            return ()
        if ids and (ids[0] == self.start or (frame.chat is not None and ids[0] in self._specials)):
            return ()
        if self.start is None:
            raise WuglabError("This model has no start token. Score with the start 'none'.")
        return (self.start,)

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

    def encoder_ids(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        return [tuple(result.ids) for result in self._backend().encode_batch(list(texts))]

    def single(self, words: Sequence[str]) -> list[int | None]:
        """Each word's id as it stands after a space, or None if it is not one known token."""
        results = self._backend().encode_batch(["a " + word for word in words], add_special_tokens=False)
        return [r.ids[1] if len(r.ids) == 2 and r.ids[1] != self.unknown else None for r in results]

    def pieces(self, ids: Sequence[int], names: Sequence[str] = ()) -> list[str]:
        """Tokens as the vocabulary spells them."""
        backend = self._backend()
        return [
            names[i - self.vocabulary] if i >= self.vocabulary else backend.id_to_token(i) or f"<{i}>"
            for i in ids
        ]

    def decode(self, ids: Sequence[int], names: tuple[str, ...] = ()) -> str:
        backend = self._backend(names)
        known: list[Any] = [
            backend.token_to_id(" " + names[i - self.vocabulary]) if i >= self.vocabulary else i for i in ids
        ]
        return backend.decode(known, skip_special_tokens=False)

    @cached_property
    def space_initial(self) -> frozenset[int]:
        """The tokens that begin with a space. Empty for a vocabulary that marks the inside of words
        instead."""
        mark = next((m for m in "Ġ▁" if m in "".join(self._backend().encode("a b").tokens)), None)
        return frozenset(i for token, i in self._backend().get_vocab().items() if token[:1] == mark)
