"""Time each feature beside its peers, on the CPU in float32, and print a Markdown table.

pip install '.[bench]'
python benchmarks/run.py --blimp FOLDER [--only TEXT]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import stimuli

GPT2, SMOL, PYTHIA = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "EleutherAI/pythia-70m"
BOTH, PEER_ROWS = ("lm-eval", "minicons"), 1000
WUGLAB = [sys.executable, "-m", "wuglab"]


def finished(command):
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return done


def wall(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def measure(**order):
    return json.loads(
        finished(
            [sys.executable, Path(__file__).with_name("measure.py"), json.dumps(order)]
        ).stdout.splitlines()[-1]
    )


def show(name, ours, peers, rates):
    def cell(tool, found):
        batch = f", batch {found['batch']}" if "batch" in found else ""
        return f"{tool} {found['seconds']:,.1f} s ({found['seconds'] / ours['seconds']:.1f}×{batch})"

    fastest = min(peers.values(), key=lambda found: found["seconds"])
    apart = max(
        np.abs(np.subtract(found["values"], ours["values"][: len(found["values"])])).max()
        for found in peers.values()
    )
    share = "–"
    if ours.get("operations"):
        shares = [ours["operations"] / ours["seconds"] / rate for rate in rates]
        share = " / ".join(f"{part:.0%}" for part in [*shares, ours["in_products"] / ours["seconds"]])
    memory = f"{ours['peak'] / 1e9:.1f} / {fastest['peak'] / 1e9:.1f}" if "peak" in ours else "–"
    cells = [
        name,
        f"{ours['seconds']:.2f} s",
        "; ".join(map(cell, peers, peers.values())),
        f"**{fastest['seconds'] / ours['seconds']:.1f}×**",
        share,
        memory,
        f"{apart:.0e}",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)


def scoring_cases(blimp):
    yield "Agreement pairs, gpt2, 10", GPT2, "pairs", lambda: stimuli.agreement(10), BOTH
    yield "Agreement pairs, gpt2, 500", GPT2, "pairs", lambda: stimuli.agreement(500), BOTH
    yield "Agreement pairs, gpt2, 10,000", GPT2, "pairs", lambda: stimuli.agreement(10_000), BOTH[:1]
    yield "Agreement pairs, SmolLM2, 500", SMOL, "pairs", lambda: stimuli.agreement(500), BOTH
    yield "Scope continuations, gpt2, 400", GPT2, "continuations", lambda: stimuli.scope(400), BOTH
    if blimp:
        yield "BLiMP pairs, gpt2, 500", GPT2, "pairs", lambda: stimuli.blimp(500, blimp), BOTH
        yield "BLiMP pairs, SmolLM2, 500", SMOL, "pairs", lambda: stimuli.blimp(500, blimp), BOTH
        yield "Word surprisal, gpt2, 500", GPT2, "words", lambda: stimuli.sentences(500, blimp), BOTH[1:]
        for label, model in (
            ("multilingual BERT", "bert-base-multilingual-cased"),
            ("BERT base", "bert-base-uncased"),
        ):
            yield (
                f"Masked scoring, {label}, 100",
                f"google-bert/{model}",
                "masked",
                lambda: stimuli.sentences(100, blimp),
                ["plain loop"],
            )


def through_command_line(file, out, peer):
    """Whole processes, with their imports and loading. The peer's start-up is timed on 10 rows."""
    _, seconds = wall(finished, [*WUGLAB, "pairs", file, "--model", GPT2, "--out", out])
    stimuli.agreement(10).to_csv(few := out.with_name("few.csv"))
    _, start_up = wall(
        measure,
        kind="scoring",
        tool="lm-eval",
        model=GPT2,
        work="pairs",
        file=str(few),
        peer_rows=10,
        batch=16,
    )
    ours = {"seconds": seconds, "values": pd.read_csv(out)["margin"].tolist()}
    return ours, {"lm-eval": peer | {"seconds": start_up + peer["seconds"] * (len(ours["values"]) > 10)}}


def scaling(file):
    found = []
    for count in (10_000, 100_000):
        stimuli.agreement(count).to_csv(file, index=False)
        found.append(
            measure(kind="scoring", tool="wuglab", model=PYTHIA, work="pairs", file=str(file), peer_rows=0)
        )
    time_, memory = (
        " to ".join(f"{each[key] / unit:.2f}" for each in found)
        for key, unit in (("seconds", 1), ("peak", 1e9))
    )
    return (
        f"From 10,000 pairs to 100,000 on pythia-70m, time goes from {time_} s, and peak memory from "
        f"{memory} GB.\n"
    )


def other_cases():
    sweep = {
        "kind": "interventions",
        "model": GPT2,
        "methods": ["das"],
        "steps": 100,
        "train": 200,
        "test": 25,
    }
    layers = [1, 10, 4, 7, 0, 2, 3, 5, 6, 8, 9, 11]  # the first four are as deep on average as all twelve
    yield (
        "DAS sweep, gpt2, 12 layers",
        "pyvene",
        sweep | {"places": [(layer, "attractor") for layer in layers], "peer_places": 4},
    )
    methods = ["das", "probe", "diffmean", "pca", "kmeans", "lda", "random", "whole"]
    places = [
        (layer, stimuli.REGIONS[1 + (layer + turn) % 4]) for turn in range(4) for layer in (1, 4, 0, 5, 2, 3)
    ]
    yield (
        "CausalGym protocol, all methods, pythia-70m, 24 sites",
        "pyvene",
        sweep | {"model": PYTHIA, "methods": methods, "test": 50, "places": places, "peer_places": 2},
    )
    yield (
        "Learning and testing, 50 seeds, both cues, SmolVLM",
        "plain loop",
        {"kind": "learning", "model": "HuggingFaceTB/SmolVLM-256M-Instruct"},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--blimp", help="a folder of BLiMP's .jsonl files; without it, the rows that need them are left out"
    )
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run only the rows whose names hold one of these"
    )
    arguments = parser.parse_args()

    def wanted(name):
        return any(text in name for text in arguments.only)

    default, best = rates = measure(kind="rate", tool="wuglab")["values"]
    print(
        f"Matrix products: {default / 1e9:.0f} GFLOP/s by torch's default route, {best / 1e9:.0f} by "
        "wuglab's.\n"
    )
    print(
        "| Work | wuglab | Peers | Against the fastest | Shares | Peak GB, ours / peer's | "
        "Largest difference |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "stimuli.csv"
        for name, model, work, make, peers in filter(
            lambda case: wanted(case[0]), scoring_cases(arguments.blimp)
        ):
            make().to_csv(file, index=False)
            order = {
                "kind": "scoring",
                "model": model,
                "work": work,
                "file": str(file),
                "peer_rows": PEER_ROWS,
            }
            found = {peer: measure(tool=peer, **order) for peer in peers}
            show(name, measure(tool="wuglab", **order), found, rates)
            if name.endswith((" 10", " 10,000")):
                show(
                    f"{name}, command line",
                    *through_command_line(file, file.with_name("out.csv"), found["lm-eval"]),
                    rates,
                )
        growth = scaling(file) if wanted("Scaling") else ""
    for name, peer, order in filter(lambda case: wanted(case[0]), other_cases()):
        show(name, measure(tool="wuglab", **order), {peer: measure(tool=peer, **order)}, rates)
    print(f"\n{growth}`wuglab --help` takes {wall(finished, [*WUGLAB, '--help'])[1]:.2f} s.")


if __name__ == "__main__":
    main()
