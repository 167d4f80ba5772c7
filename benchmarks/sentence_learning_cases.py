"""Learning two verbs under the default recipe in wuglab, and in a plain transformers loop that takes one seed
at a time. Both use the same optimiser, and so the same number of passes."""

import time

import numpy as np
import torch

import wuglab
from wuglab.learning.background import background_states
from wuglab.learning.lbfgs import minimise
from wuglab.learning.space import Space

SEEDS, PEER_SEEDS = 20, 4
NAMES = ("[blicked]", "[gorped]")
FRAMES = [
    ("After lunch the mayor {} that the park was closed.", "After lunch the mayor {} to close the park."),
    ("Our neighbours {} that the fence was mended.", "Our neighbours {} to mend the fence."),
    ("Last week she {} that the car was sold.", "Last week she {} to sell the car."),
    ("The two boys {} that the boat was painted.", "The two boys {} to paint the boat."),
]
SENTENCES = [frame.format(name) for pair in FRAMES for frame, name in zip(pair, NAMES)]


def in_wuglab(model):
    """What is to be timed. That includes reading the ordinary text."""
    loaded = wuglab.load(model, device="cpu")
    return lambda: wuglab.learn(loaded, SENTENCES, NAMES, seeds=SEEDS).outputs.flatten()


def in_plain_loop(model):
    """Some seeds are timed, and the total is scaled up. The states of the ordinary text are given to it
    free."""
    loaded, recipe = wuglab.load(model, device="cpu"), wuglab.Recipe()
    space = Space(loaded, NAMES, None, recipe, lambda: background_states(loaded, None))
    scale, size, network = (
        recipe.prior * space.spread,
        loaded.vocabulary,
        loaded.network.requires_grad_(False),
    )
    texts = [torch.tensor(text.ids) for text in loaded.tokens.encode(SENTENCES, names=NAMES)]
    ids, labels = (torch.nn.utils.rnn.pad_sequence(texts, True, pad) for pad in (0, -100))
    weights = torch.where((ids >= size).cumsum(1)[:, :-1] > 0, recipe.later_weight, 1)
    network.resize_token_embeddings(size + 2, mean_resizing=False)
    matrix = network.get_input_embeddings().weight.requires_grad_()

    def evaluate(start, points):
        point = torch.from_numpy(points).view(2, -1).requires_grad_()
        rows = start + point @ scale
        matrix.data[size:] = rows.data
        logits = network(input_ids=ids, attention_mask=labels >= 0).logits[:, :-1]
        logits = logits + torch.nn.functional.pad(space.biases(rows[None])[0].float(), (size, 0))
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), labels[:, 1:].flatten(), reduction="none"
        )
        total = losses @ weights.flatten() + point.square().sum() / 2
        direct, of_matrix = torch.autograd.grad(total, [point, matrix])
        return [total.item()], (direct + of_matrix[size:].double() @ scale).view(1, -1).numpy()

    began, found = time.perf_counter(), []
    for start in space.start(range(PEER_SEEDS)):
        (minimum,) = minimise(
            lambda _, points, start=start: evaluate(start, points),
            np.zeros((1, start.numel())),
            [recipe.tolerance * len(SENTENCES)],
            recipe.epochs,
        )
        found.append((start + torch.from_numpy(minimum.point).view(2, -1) @ scale).numpy())
    return {
        "seconds": (time.perf_counter() - began) * SEEDS / PEER_SEEDS,
        "values": np.array(found).flatten(),
    }
