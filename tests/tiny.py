"""Tiny random models of the real classes, built offline, and the ordinary forward pass to compare with."""

from functools import cache
from pathlib import Path

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import wuglab
from wuglab.models.loading import without_video

CAUSAL = ["gpt2", "gpt_neox", "llama", "qwen2", "qwen3", "gemma2", "gemma3_text", "cohere", "bloom"]
VISION = ["idefics3", "qwen3_vl", "gemma3"]

SPECIALS = [
    *("<pad>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"),
    *("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"),
    *("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"),
    *("<start_of_image>", "<end_of_image>", "<image_soft_token>"),
]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for c in m.content %}"
    "{% if c.type == 'image' %}IMAGE{% else %}{{ c.text }}{% endif %}{% endfor %}{% endif %}<|im_end|>\n{% "
    "endfor %}"
)


@cache
def corpus():
    """Most words of some bundled studies, so that they become single tokens. Any change to them changes every
    tiny model."""
    return [" " + word for word in (Path(__file__).parent / "fixtures/words.txt").read_text("utf-8").split()]


@cache
def _byte_pairs(words=None):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=6000, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(words or corpus(), trainer)
    return backend.to_str()


def tokenizer(words=None, **extra):
    return tf.TokenizersBackend(
        tokenizer_object=Tokenizer.from_str(_byte_pairs(words)),
        **{"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "chat_template": TEMPLATE, **extra},
    )


def wordpieces():
    backend = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=False)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    letters = [chr(code) for code in range(33, 127)]
    pieces = [*specials, *dict.fromkeys([*letters, *map(str.strip, corpus())]), *("##" + c for c in letters)]
    backend.model = models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]")
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    backend.decoder = decoders.WordPiece()
    names = ("pad_token", "unk_token", "cls_token", "sep_token", "mask_token")
    return tf.TokenizersBackend(tokenizer_object=backend, **dict(zip(names, specials)))


def _text(name, vocabulary, **changes):
    settings = {"vocab_size": vocabulary, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    settings |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    if name not in ("gpt2", "bloom"):
        settings["intermediate_size"] = 48
    if name not in ("gpt2", "bloom", "gpt_neox", "bert"):
        settings |= {"num_key_value_heads": 2, "head_dim": 8}
    if name.startswith("gemma"):
        settings |= {"sliding_window": 4, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 8}
        settings["layer_types"] = ["sliding_attention", "full_attention", "sliding_attention"]
    if name == "gemma2":
        settings["attn_logit_softcapping"] = 1.5
    if name == "qwen2":
        settings |= {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 2}
    if name.startswith("qwen"):
        settings["vocab_size"] += 9  # padded past the tokenizer, as in the real ones
    if name == "qwen3_vl_text":
        settings["rope_parameters"] = {
            "rope_type": "default",
            "rope_theta": 100.0,
            "mrope_section": [2, 1, 1],
        }
    return settings | changes


def vision_parts(name, changes, words=None):
    """A processor and a configuration. Idefics3 may have other `words` in its vocabulary."""
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tower |= {"image_size": 32, "patch_size": 8}
    ids = {token: SPECIALS.index(token) for token in SPECIALS}
    if name == "idefics3":
        images = tf.Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
        template = TEMPLATE.replace("IMAGE", "<image>")
        processor = tf.Idefics3Processor(images, tokenizer(words), image_seq_len=4, chat_template=template)
        text = _text("llama", len(processor.tokenizer), model_type="llama", **changes)
        return processor, tf.Idefics3Config(
            vision_config=tower, text_config=text, image_token_id=ids["<image>"], pad_token_id=0
        )
    if name == "qwen3_vl":
        images = tf.Qwen2VLImageProcessorPil(
            patch_size=8, size={"shortest_edge": 16 * 16, "longest_edge": 64 * 64}
        )
        template = TEMPLATE.replace("IMAGE", "<|vision_start|><|image_pad|><|vision_end|>")
        processor = without_video(tf.Qwen3VLProcessor)(images, tokenizer(), chat_template=template)
        tower = {"hidden_size": 16, "intermediate_size": 16, "depth": 2, "num_heads": 2, "patch_size": 8}
        tower |= {"out_hidden_size": 32, "num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1]}
        return processor, tf.Qwen3VLConfig(
            vision_config=tower,
            text_config=_text("qwen3_vl_text", len(processor.tokenizer), **changes),
            tie_word_embeddings=True,
            image_token_id=ids["<|image_pad|>"],
            video_token_id=ids["<|video_pad|>"],
            vision_start_token_id=ids["<|vision_start|>"],
            vision_end_token_id=ids["<|vision_end|>"],
        )
    marks = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    images = tf.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    template = TEMPLATE.replace("IMAGE", "<start_of_image>")
    processor = tf.Gemma3Processor(
        images, tokenizer(extra_special_tokens=marks), template, image_seq_length=4
    )
    return processor, tf.Gemma3Config(
        vision_config=tower,
        text_config=_text("gemma3_text", len(processor.tokenizer), **changes),
        mm_tokens_per_image=4,
        **{f"{mark}_index": ids[token] for mark, token in marks.items()},
    )


def shake(network, seed=0):
    """Weights large enough that a wrong mask or position shows."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in network.parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if parameter.ndim > 1:
                parameter.copy_(0.25 * noise)
            else:
                parameter.add_(0.1 * noise)
    return network.eval()


def build(name, seed=0, **changes):
    """A network, and its tokenizer or processor."""
    torch.manual_seed(seed)
    if name in VISION:
        reader, config = vision_parts(name, changes)
        return shake(tf.AutoModelForImageTextToText.from_config(config), seed), reader
    reader = wordpieces() if name == "bert" else tokenizer()
    config = tf.AutoConfig.for_model(name, **_text(name, len(reader), **changes))
    auto = tf.AutoModelForMaskedLM if name == "bert" else tf.AutoModelForCausalLM
    return shake(auto.from_config(config), seed), reader


def fresh(name, seed=0, **changes):
    network, reader = build(name, seed, **changes)
    return wuglab.load(network, **{"processor" if name in VISION else "tokenizer": reader})


model = cache(fresh)


def save(name, folder, seed=0, **changes):
    for part in build(name, seed, **changes):
        part.save_pretrained(folder)
    return str(folder)


def ids_of(model, text):
    """The start token and the text's tokens."""
    return [model.tokens.start, *model.tokens.tokenizer(text, add_special_tokens=False)["input_ids"]]


@torch.no_grad()
def plain_logprobs(model, ids, **inputs):
    """`[len(ids), vocabulary]`, from an ordinary forward pass on one unpadded sequence."""
    given = {
        name: value.to(model.device) for name, value in {"input_ids": torch.tensor([ids]), **inputs}.items()
    }
    return model.network(**given).logits[0].double().log_softmax(-1).cpu()


def plain_tokens(model, ids, **inputs):
    """The log-probability of each token after the first."""
    return plain_logprobs(model, ids, **inputs)[range(len(ids) - 1), ids[1:]].numpy()


def plain_score(model, text):
    return plain_tokens(model, ids_of(model, text)).sum()


def plain_whole_word(model, text):
    """The log-probability of the text, and of a next token that does not carry its last word on."""
    tokenizer = model.tokens.tokenizer
    texts = tokenizer.batch_decode([[i] for i in range(len(tokenizer))], clean_up_tokenization_spaces=False)
    ends = [
        i
        for i, piece in enumerate(texts)
        if i in tokenizer.added_tokens_decoder
        or piece[0] in " \t\n\r\v\f"
        or piece[0] in '.,;:!?)]}"“”«»…—。，、'
    ]
    return plain_score(model, text) + plain_logprobs(model, ids_of(model, text))[-1, ends].logsumexp(0).item()


def image_inputs(model, frame, text, image):
    """The processor's own inputs for a framed text, and the number of tokens that are the text's."""
    processor = model.tokens.pictures.processor
    whole, before = (
        processor(text=[t], images=[[image]], add_special_tokens=False, return_tensors="pt")
        for t in (frame + text, frame.rstrip(" "))
    )
    inputs = dict(whole)
    ids = inputs.pop("input_ids")[0].tolist()
    return ids, inputs, len(ids) - before["input_ids"].shape[1]


def plain_image_score(model, text, image, prompt):
    turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]
    reply = [{"role": "assistant", "content": [{"type": "text", "text": text}]}]
    rendered = model.tokens.pictures.processor.apply_chat_template(turn + reply)
    ids, inputs, count = image_inputs(model, rendered[: rendered.rindex(text)], text, image)
    return plain_tokens(model, ids, **inputs)[-count:].sum()
