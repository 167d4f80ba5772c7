"""One tool on one case, in a process of its own so that its memory is its own. Prints JSON."""

import gc
import json
import os
import sys
import time

BATCH_SIZES, TRIAL_ROWS, FEW_ROWS, REPEATS = (16, 64, 256), 128, 10, 5


def timed(function, *arguments):
    start = time.perf_counter()
    values = function(*arguments)
    return {"seconds": time.perf_counter() - start, "values": values}


def profiled(function, *arguments):
    """Timed, with the operations of wuglab's products with weights, and the seconds that they took."""
    from wuglab.engine import kernels

    counted, product = {"operations": 0, "in_products": 0}, kernels.matmul

    def counting(x, weight, bias):
        found = timed(product, x, weight, bias)
        counted["operations"] += 2 * x.numel() * weight.shape[0]
        counted["in_products"] += found["seconds"]
        return found["values"]

    kernels.matmul = counting
    found = timed(function, *arguments)
    kernels.matmul = product
    return found | counted


def best(runs):
    return min(runs, key=lambda found: found["seconds"])


def scoring(tool, model, work, file, peer_rows, batch=None):
    """A peer is given at most `peer_rows` rows, and its time is scaled up."""
    import pandas as pd
    from scoring_cases import SCORERS

    table, score = pd.read_csv(file), SCORERS[tool](model, work)
    if batch:  # a whole process is being timed, from outside
        return {"values": score(table, batch)}
    score(table[:4], 4)
    repeats = range(REPEATS if len(table) <= FEW_ROWS else 1)
    if tool == "wuglab":
        return best(profiled(score, table, None) for _ in repeats)
    trial = table[: TRIAL_ROWS if work != "masked" else 12]
    size = min(BATCH_SIZES, key=lambda size: timed(score, trial, size)["seconds"])
    found = best(timed(score, table[:peer_rows], size) for _ in repeats)
    return found | {"seconds": found["seconds"] * max(1, len(table) / peer_rows), "batch": size}


def interventions(tool, model, places, peer_places, **settings):
    """pyvene is given the first `peer_places` sites, and its time is scaled up."""
    from intervention_cases import SWEEPS

    sweep = SWEEPS[tool](model, **settings)
    if tool == "wuglab":
        return profiled(sweep, places)
    found = timed(sweep, places[:peer_places])
    return found | {"seconds": found["seconds"] * len(places) / peer_places}


def learning(tool, model):
    from learning_cases import in_plain_loop, in_wuglab

    if tool != "wuglab":
        return in_plain_loop(model)
    whole, first_steps = in_wuglab(model)
    return profiled(whole) | {"values": first_steps()}


def sentence_learning(tool, model):
    from sentence_learning_cases import in_plain_loop, in_wuglab

    return profiled(in_wuglab(model)) if tool == "wuglab" else in_plain_loop(model)


def rates():
    """The machine's float32 matrix-product rate, by each route that wuglab can take: on large matrices,
    and on about as many rows as ten items have, with weights too many for the processor's cache."""
    import torch

    from wuglab.engine.kernels import by_columns, by_onednn

    def each(x, weights, repeats):
        operations = 2 * len(x) * sum(weight.numel() for weight in weights)
        return [
            operations
            / best(timed(lambda f=f: [f(x, w, None) for w in weights]) for _ in range(repeats))["seconds"]
            for f in (torch.nn.functional.linear, by_onednn, by_columns)
        ]

    square, layers = torch.randn(2048, 2048), [torch.randn(1536, 768) for _ in range(64)]
    return {"large": each(square, [square], 15), "few": each(torch.randn(96, 768), layers, 5)}


def bare_load(model):
    """The least that any command on transformers must do: no collector, no work, and no orderly exit."""
    gc.disable()
    import transformers

    transformers.AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    transformers.AutoTokenizer.from_pretrained(model)
    os._exit(0)


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    result = globals()[order.pop("kind")](**order)
    print("\n" + json.dumps(result, default=lambda array: array.tolist()))
