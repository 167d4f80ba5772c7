"""Runs on the one-node cluster that `scripts/local_slurm.sh` starts."""

import os
import subprocess
import time
from itertools import product

import pandas as pd
import pytest
from studies import command, table, tables

import wuglab
from wuglab.store.runs import RunFolder
from wuglab.study.slurm import queue_name

pytestmark = pytest.mark.skipif(
    not os.environ.get("WUGLAB_TEST_SLURM"), reason="run under scripts/local_slurm.sh"
)


def test_a_study_survives_a_cancelled_job_and_gives_the_local_tables(saved, tmp_path):
    subprocess.run(command(saved("llama"), tmp_path / "local"), check=True)
    settings = {"slurm.partition": "local", "slurm.time": "0:10:00", "slurm.tasks": 2}
    process = subprocess.Popen(
        [*command(saved("llama"), tmp_path / "cluster", **settings), "--slurm"],
        stderr=subprocess.PIPE,
        text=True,
    )
    running = [
        "squeue",
        "--noheader",
        "--states=RUNNING",
        "--format=%i",
        f"--name={queue_name(RunFolder(tmp_path / 'cluster'))}",
    ]
    while not (tasks := subprocess.run(running, capture_output=True, text=True).stdout.split()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    subprocess.run(["scancel", "--signal=KILL", tasks[0]], check=True)
    said = process.communicate(timeout=400)[1]
    assert process.returncode == 0, said
    assert said.count("to Slurm") == 4 + 1  # an array for each wave, and one for what was cancelled
    assert tables(tmp_path / "cluster") == tables(tmp_path / "local")


def test_a_wrong_partition_is_one_message(saved, tmp_path):
    done = subprocess.run(
        [*command(saved("llama"), tmp_path, **{"slurm.partition": "absent"}), "--slurm"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "invalid partition" in done.stderr.lower()


def test_the_shards_of_a_large_table_go_to_slurm(saved, tmp_path, undrawn):
    rows = pd.DataFrame(product(range(1100), ("is", "are")), columns=["item", "verb"])
    rows = rows.assign(subject="The " + rows["item"].astype(str) + " goats", end="here.")
    options = {"regions": ["subject", "verb", "end"], "factors": ["verb"]}
    wuglab.effects(saved("llama"), rows, out=tmp_path / "local", **options)
    wuglab.effects(saved("llama"), rows, out=tmp_path / "cluster", slurm=True, **options)
    assert len(list(tmp_path.glob("cluster/slurm/*_log.err"))) == 2
    pd.testing.assert_frame_equal(
        *(table(tmp_path / name, "effects") for name in ("local", "cluster")), atol=1e-4
    )
