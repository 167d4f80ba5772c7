"""Tiny models that are trained on the scope study's own sentences, with readings that are known."""

import re

import numpy as np
import torch
import transformers as tf
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from wuglab.sources.items import WORD

PIECE, WIDTH, LAYER = r" ?[A-Za-z']+|[^A-Za-z']", 48, 1
EFFECT, LENGTH = 2.0, 6.0


def _sentences(stimuli):
    """Each sentence of the design, with its words, its two whole texts, and the text up to its stop."""
    for cell in stimuli.cells():
        items = cell.factorial(cell.items)
        texts, stops = items.sentences(), items.texts.loc[:, :"stop"].sum(axis=1)
        for row, keys in items.keys[::2].iterrows():
            yield {
                **keys.drop(keys.filter(like=WORD).index),
                "universal": keys["quantifier"] in cell.design.universals,
                "texts": texts[row : row + 2],
                "head": stops[row],
            }


def _tokenizer(texts):
    pieces = sorted({piece for text in texts for piece in re.findall(PIECE, text)})
    inner = Tokenizer(models.WordLevel({p: n for n, p in enumerate(["<s>", "<unk>", *pieces])}, "<unk>"))
    inner.pre_tokenizer = pre_tokenizers.Split(Regex(PIECE), "isolated")
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", unk_token="<unk>", pad_token="<s>"
    )


def train(stimuli, folder, readings, units, steers="scope", steps=500, layers=4):
    """Saves the model, and gives its folder.

    The log-odds of the plural anaphor rise a little with a universal and with an indefinite, each alone. They
    rise by `EFFECT` with a numeral, and with both together in the `readings`, which are names of cells.

    There, one of the residual stream's `units`, by language, is set at the full stop after block `LAYER`. All
    units are pushed at random in training, and only that one is heeded. If it `steers` scope, it changes only
    sentences with both quantifiers. If it steers number, it changes all, and a numeral sets it too.
    """
    rows = list(_sentences(stimuli))
    samples = [text for own in stimuli.language_files.values() for text in own.samples]
    notes = [text for items in stimuli.item_sets(None) for text in items.sentences()]
    tokenizer = _tokenizer([*samples, *notes, *(text for row in rows for text in row["texts"])])

    def encode(texts):
        return tokenizer(["<s>" + text for text in texts], padding=True, return_tensors="pt")

    def where(test):
        return torch.tensor([float(test(row)) for row in rows])

    ids = encode([text for row in rows for text in row["texts"]])["input_ids"].unflatten(0, (-1, 2))
    stop = encode([row["head"] for row in rows])["attention_mask"].sum(1) - 1
    parting = (ids[:, 0] != ids[:, 1]).int().argmax(1)
    universal, indefinite = where(lambda r: r["universal"]), where(lambda r: r["determiner"] == "indefinite")
    numeral, both = where(lambda r: r["determiner"] == "numeral"), universal * indefinite
    wide = both * where(lambda r: f"{r['language']}-{r['construction']}" in readings)
    odds = -1.5 + 0.8 * universal + 0.5 * indefinite + EFFECT * (wide + numeral)
    unit = torch.eye(WIDTH)[[units.get(row["language"], 0) for row in rows]]
    moved, counter = (both, torch.eye(WIDTH)[-1]) if steers == "scope" else (torch.ones(len(rows)), unit)
    held = wide[:, None] * unit + numeral[:, None] * counter
    spread = torch.tensor([0.7, 0.7, *[0.1] * (WIDTH - 3), 0.7])
    rare = (1 + 2 * both + numeral).numpy()

    torch.manual_seed(0)
    sizes = {
        "hidden_size": WIDTH,
        "intermediate_size": 96,
        "num_hidden_layers": layers,
        "num_attention_heads": 4,
    }
    network = tf.LlamaForCausalLM(tf.LlamaConfig(vocab_size=len(tokenizer), bos_token_id=0, **sizes))
    optimiser, random, known = (
        torch.optim.AdamW(network.parameters()),
        np.random.default_rng(0),
        encode(samples),
    )
    state = {}

    def push(_, __, output):
        if "push" not in state:
            return output
        at = (torch.arange(len(output)), state["stop"])
        state["seen"] = output[at]
        return output.index_put(at, state.pop("push"), accumulate=True)

    with network.model.layers[LAYER].register_forward_hook(push):
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = 6e-3 * min(1, (step + 1) / 20, 1.5 * (1 - step / steps))
            some, each = torch.tensor(random.choice(len(rows), 64, p=rare / rare.sum())), torch.arange(64)
            pushes = torch.randn(64, WIDTH) * spread * (torch.rand(64, 1) < 0.6)
            state |= {"stop": stop[some], "push": pushes * LENGTH}
            text = ids[some, torch.randint(2, (64,))]
            text = text[:, : int((text > 0).sum(1).max()) + 1]
            logprobs = network(text).logits.log_softmax(-1)
            wanted = odds[some] + EFFECT * moved[some] * (pushes * unit[some]).sum(1)
            one, many = logprobs[each, parting[some] - 1].gather(1, ids[some, :, parting[some]]).T
            later = (torch.arange(1, text.shape[1]) > parting[some, None]) & (text[:, 1:] > 0)
            loss = ((many - one - wanted) ** 2 - many.logaddexp(one)).mean()
            loss -= logprobs[:, :-1].gather(2, text[:, 1:, None])[..., 0][later].mean()
            loss += 4 * ((state["seen"] / LENGTH - held[some]) ** 2).sum(1).mean()
            if step % 4 == 0:
                loss += (
                    network(**known, labels=known["input_ids"].where(known["input_ids"] > 0, -100)).loss / 3
                )
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
    for part in (network, tokenizer):
        part.save_pretrained(folder)
    return str(folder)
