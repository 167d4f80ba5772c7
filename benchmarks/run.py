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

import cases
import numpy as np
import pandas as pd
import stimuli
from measure import FEW_ROWS, best

PEER_ROWS, STARTS = 1000, 3
WUGLAB = [sys.executable, "-m", "wuglab"]
HEADER = ["Work", "wuglab", "Peers", "Ratio", "Ceiling", "Share of rate", "In products", "Peak GB", "Apart"]


def process(*command):
    """A whole process's seconds, peak memory and output."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if status:
        sys.exit(printed[-3000:])
    return {
        "seconds": seconds,
        "peak": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "printed": printed,
    }


def whole(**order):
    return process(sys.executable, Path(__file__).with_name("measure.py"), json.dumps(order))


def measure(**order):
    """What `measure.py` found, with its peak memory."""
    found = whole(**order)
    return found | json.loads(next(line for line in found["printed"].splitlines() if line.startswith('{"')))


def show(name, ours, peers, rate):
    """The ceiling is the ratio that wuglab would have if its products ran at the full rate, and nothing else
    took time but a command's `bare` start."""

    def cell(tool, found):
        return f"{tool} {found['seconds']:,.{1 + (found['seconds'] < 10)}f} s" + (
            f" (batch {found['batch']})" if "batch" in found else ""
        )

    fastest, least = best(peers.values()), ours["operations"] / rate
    apart = max(
        np.abs(np.subtract(found["values"], ours["values"][: len(found["values"])])).max()
        for found in peers.values()
    )
    cells = [
        name,
        f"{ours['seconds']:.2f} s",
        "; ".join(map(cell, peers, peers.values())),
        f"**{fastest['seconds'] / ours['seconds']:.2f}×**",
        f"{fastest['seconds'] / (least + ours.get('bare', 0)):.1f}×",
        f"{least / ours['seconds']:.0%}",
        f"{ours['in_products'] / ours['seconds']:.0%}",
        f"{ours['peak'] / 1e9:.1f} / {fastest['peak'] / 1e9:.1f}",
        f"{apart:.0e}",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)


def start_up(order):
    """Whole processes on a few rows: each peer's, and one that only loads the model."""
    orders = {peer: order | {"tool": peer, "batch": 16} for peer in cases.BOTH}
    orders["bare"] = {"kind": "bare_load", "model": order["model"]}
    return {name: best(whole(**each) for _ in range(STARTS))["seconds"] for name, each in orders.items()}


def through_command_line(case, file, ours, peers, starts):
    """A peer's time is its start-up on a few rows, and past those, its scoring time."""
    out, few = file.with_name("out.csv"), case.count <= FEW_ROWS
    command = [*WUGLAB, "pairs", file, "--model", cases.MODELS[case.model], "--out", out]
    found = best(process(*command) for _ in range(STARTS if few else 1))
    found |= {"values": pd.read_csv(out)["margin"].tolist(), "bare": starts["bare"]}
    return ours | found, {
        name: peer | {"seconds": starts[name] + (0 if few else peer["seconds"])}
        for name, peer in peers.items()
    }


def scoring_order(model, work, table, file):
    table.to_csv(file, index=False)
    return {
        "kind": "scoring",
        "model": cases.MODELS[model],
        "work": work,
        "file": str(file),
        "peer_rows": PEER_ROWS,
    }


def scoring(chosen, file, rate):
    """Prints the rows, and returns the start-up times of each model."""
    starts = {}
    for case in chosen:
        if case.command_line and case.model not in starts:
            starts[case.model] = start_up(scoring_order(case.model, case.work, case.make(FEW_ROWS), file))
        order = scoring_order(case.model, case.work, case.make(case.count), file)
        peers, ours = (
            {peer: measure(tool=peer, **order) for peer in case.peers},
            measure(tool="wuglab", **order),
        )
        show(case.name, ours, peers, rate)
        if case.command_line:
            found = through_command_line(case, file, ours, peers, starts[case.model])
            show(f"{case.name}, command line", *found, rate)
    return starts


def scaling(file):
    small, large = (
        measure(tool="wuglab", **scoring_order("pythia-70m", "pairs", stimuli.agreement(count), file))
        for count in (10_000, 100_000)
    )
    seconds, memory = (
        f"{small[k] / unit:.2f} to {large[k] / unit:.2f}" for k, unit in (("seconds", 1), ("peak", 1e9))
    )
    return f"From 10,000 pairs to 100,000 on pythia-70m: {seconds} s, and a peak of {memory} GB."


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

    rates = measure(kind="rates")
    large, few = (", ".join(f"{rate / 1e9:.0f}" for rate in rates[size]) for size in ("large", "few"))
    print(f"GFLOP/s by default, by oneDNN and by columns: {large} on large matrices; {few} on 96 rows.\n")
    rate = max(rates["large"])
    print("| " + " | ".join(HEADER) + " |\n" + "|---" * len(HEADER) + "|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "stimuli.csv"
        starts = scoring([case for case in cases.scoring(arguments.blimp) if wanted(case.name)], file, rate)
        for name, peer, order in cases.others():
            if wanted(name):
                show(name, measure(tool="wuglab", **order), {peer: measure(tool=peer, **order)}, rate)
        print()
        if wanted("Scaling"):
            print(scaling(file))
    for model, found in starts.items():
        print(f"Importing transformers and loading {model}, and nothing else, takes {found['bare']:.2f} s.")
    print(f"`wuglab --help` takes {process(*WUGLAB, '--help')['seconds']:.2f} s.")


if __name__ == "__main__":
    main()
