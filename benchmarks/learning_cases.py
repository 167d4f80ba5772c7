"""Learning and testing new words in wuglab, and in a plain transformers loop that takes one seed at a time.

Both follow the paper's schedule: one exposure a step, 30 steps an epoch, here for 5 epochs.
"""

import time

import numpy as np
import pandas as pd
import stimuli
import torch

import wuglab
from wuglab.learning.space import Space
from wuglab.models.frames import Frame
from wuglab.stimuli.drawing import draw
from wuglab.study.files import load_study

SEEDS, EPOCHS, STEPS, PAIRS, CHAT = 50, 5, 30, 112, "Complete the sentence."
NAMES = ("[wug]", "[wugs]")
RECIPE = wuglab.Recipe(batch=0, rate=1e-3, epochs=EPOCHS, frequency=0)


def _exposures():
    study = load_study("wug", {"recipe": "paper"}).stimuli
    images = [[draw("creatures", counts, n) for n in range(5)] for counts in ([1], [2, 3, 4])]
    rows = [
        (caption, image)
        for captions, own in zip(study.captions(), images)
        for caption in captions
        for image in own
    ]
    return [
        pd.DataFrame({"sentence": study.sentences(False), "image": None}),
        pd.DataFrame(rows, columns=["sentence", "image"]),
    ]


def _items():
    table = stimuli.agreement(PAIRS)
    return table.apply(lambda column: column.str.replace(r"^(The \w+) \w+", r"\1 [wug]", regex=True))


def in_wuglab(model):
    """What is to be timed, and what gives the first seed's vectors after one step on each word."""
    loaded, tables, items = wuglab.load(model, device="cpu", image_splitting=False), _exposures(), _items()

    def whole():
        for table in tables:
            words = wuglab.learn(loaded, table, NAMES, seeds=SEEDS, recipe=RECIPE, chat=CHAT)
            wuglab.pairs(loaded, items, words=words, chat=CHAT)

    def first_steps():
        short = RECIPE.model_copy(update={"epochs": 1})
        found = [wuglab.learn(loaded, t.iloc[[0, -1]], NAMES, recipe=short, chat=CHAT) for t in tables]
        return np.array([words.outputs for words in found]).flatten()

    return whole, first_steps


def in_plain_loop(model):
    """Two steps of each cue and one test are timed, and the total is scaled up."""
    loaded = wuglab.load(model, device="cpu", image_splitting=False)
    network, processor, space = (
        loaded.network,
        loaded.tokens.pictures.processor,
        Space(loaded, NAMES, None, RECIPE),
    )
    first, frames = (
        space.start([0])[0].float(),
        [loaded.tokens.frame_text(Frame(chat=CHAT), image) for image in (False, True)],
    )
    size, tables = len(processor.tokenizer), _exposures()
    processor.tokenizer.add_tokens([" " + name for name in NAMES])
    network.resize_token_embeddings(size + 2, mean_resizing=False)
    matrices = {
        id(m.weight): m.weight for m in (network.get_input_embeddings(), network.get_output_embeddings())
    }.values()
    seconds, vectors = 0.0, []
    for frame, table in zip(frames, tables):
        rows = first.clone().requires_grad_()
        optimiser, start = torch.optim.Adam([rows], lr=RECIPE.rate, betas=(0.0, 0.9)), time.perf_counter()
        head = network.get_output_embeddings().weight.requires_grad_()
        for sentence, image in table.iloc[[0, -1]].itertuples(index=False):
            for matrix in matrices:
                matrix.data[size:] = rows.data
            pictures = {} if image is None else {"images": [[image]], "do_image_splitting": False}
            inputs = processor(
                text=[frame + sentence], add_special_tokens=False, return_tensors="pt", **pictures
            )
            labels = inputs["input_ids"].masked_fill(inputs["input_ids"] < size, -100)
            rows.grad = torch.autograd.grad(network(**inputs, labels=labels).loss, head)[0][size:]
            optimiser.step()
            rows.data = space.rescaled(rows.data.double()).float()
        seconds += (time.perf_counter() - start) / 2 * STEPS * EPOCHS * SEEDS
        vectors.append(rows.detach().numpy())
    items, start = _items(), time.perf_counter()
    texts = sorted((frames[0] + text for column in items for text in items[column]), key=len)
    with torch.no_grad():
        for at in range(0, len(texts), 32):
            network(
                **processor.tokenizer(texts[at : at + 32], padding=True, return_tensors="pt")
            ).logits.log_softmax(-1)
    seconds += (time.perf_counter() - start) * SEEDS * len(tables)
    return {"seconds": seconds, "values": np.array(vectors).flatten()}
