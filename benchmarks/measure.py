"""One tool on one case, in a process of its own so that its memory is its own. Prints JSON."""

import json
import resource
import sys
import time

import numpy as np

BATCH_SIZES, TRIAL_ROWS = (16, 64, 256), 128


def counting_products():
    """The operations and seconds of wuglab's matrix products, counted from now on."""
    from wuglab.engine import kernels

    counted, product = {"operations": 0, "in_products": 0}, kernels._onednn

    def counting(x, weight, bias):
        seconds, result = timed(product, x, weight, bias)
        counted["operations"] += 2 * x.numel() * weight.shape[0]
        counted["in_products"] += seconds
        return result

    kernels._onednn = counting
    return counted


def timed(function, *arguments):
    start = time.perf_counter()
    values = function(*arguments)
    return time.perf_counter() - start, values


def scoring(tool, model, work, file, peer_rows, batch=None):
    """A peer is given at most `peer_rows` rows, and its time is scaled up."""
    import pandas as pd
    from scoring_cases import SCORERS

    table, score = pd.read_csv(file), SCORERS[tool](model, work)
    if batch:  # a whole process is being timed, from outside
        return {"values": score(table, batch)}
    score(table[:4], 4)
    if tool == "wuglab":
        counted = counting_products()
        seconds, values = timed(score, table, None)
        return {"seconds": seconds, "values": values, **counted}
    trial = table[: TRIAL_ROWS if work != "masked" else 12]
    best = min(BATCH_SIZES, key=lambda size: timed(score, trial, size)[0])
    seconds, values = timed(score, table[:peer_rows], best)
    return {"seconds": seconds * max(1, len(table) / peer_rows), "values": values, "batch": best}


def interventions(tool, model, places, peer_places, **settings):
    """pyvene is given the first `peer_places` sites, and its time is scaled up."""
    from intervention_cases import SWEEPS

    some = places if tool == "wuglab" else places[:peer_places]
    seconds, values = timed(SWEEPS[tool](model, **settings), some)
    return {"seconds": seconds * len(places) / len(some), "values": values}


def learning(tool, model):
    from learning_cases import LEARNERS

    return dict(zip(("seconds", "values"), LEARNERS[tool](model)))


def rate(tool):
    """The machine's float32 matrix-product rate, by torch's default route and by the one that wuglab
    takes."""
    import torch

    from wuglab.engine.kernels import linear

    x = torch.randn(2048, 2048)
    return {
        "values": [
            2 * len(x) ** 3 / min(timed(f, x, x)[0] for _ in range(15))
            for f in (torch.nn.functional.linear, linear)
        ]
    }


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    result = globals()[order.pop("kind")](**order)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print("\n" + json.dumps(result | {"values": np.asarray(result["values"]).tolist(), "peak": peak}))
