"""Run folders: resuming, growing, refusing, and staying readable."""

import errno
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import transformers
from studies import QUICK, as_options, command, findings, planned, table, tables

import wuglab
from wuglab.store.runs import RunFolder
from wuglab.study import worker
from wuglab.study.files import load_study
from wuglab.study.growth import study_digest
from wuglab.study.spec import resolved

MECHANISMS = {"analyses": "mechanisms", "mechanisms.methods": "das,random"}
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def run(saved, tmp_path, undrawn, monkeypatch):
    """Runs a quick study, and returns the identities of the jobs that it computed."""
    write, computed = worker.write_result, []
    monkeypatch.setattr(
        worker, "write_result", lambda folder, result: (write(folder, result), computed.append(folder.name))
    )

    def call(out="run", model="llama", **settings):
        computed.clear()
        wuglab.run("wug", model=saved(model), settings=QUICK | settings, out=tmp_path / out)
        return list(computed)

    return call


def test_more_seeds_or_another_model_compute_only_what_is_new(run, tmp_path, saved):
    first = run()
    assert run() == []
    more, at_once = run(seeds=3), run("once", seeds=3)
    assert sorted(first + more) == sorted(at_once)
    assert tables(tmp_path / "run") == tables(tmp_path / "once")
    assert sorted(run(model="gpt2")) == sorted(run("other", "gpt2", seeds=3))
    assert table(tmp_path / "run", "accuracy").groupby("model", sort=False)["seed"].nunique().to_dict() == {
        saved("llama"): 3,
        saved("gpt2"): 3,
    }


def test_another_study_or_a_users_files_are_never_overwritten(run, tmp_path):
    run()
    (tmp_path / "run/notes.txt").write_text("mine")
    before = tables(tmp_path / "run")
    for settings, message in (
        ({"recipe": "paper"}, "its 'recipe' differs"),
        ({"learning.epochs": 4}, "its 'learning.epochs' differs"),
        ({"chat": "Go on."}, "its 'chat' differs"),
        ({"dtype": "bfloat16"}, "dtype"),
    ):
        with pytest.raises(wuglab.WuglabError, match=message):
            run(**settings)
    run(seeds=1)
    assert tables(tmp_path / "run") == before
    assert (tmp_path / "run/notes.txt").read_text() == "mine"
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/manifest.json").write_text("{}")
    with pytest.raises(wuglab.WuglabError, match="not a wuglab run"):
        run("thesis")
    assert [file.name for file in (tmp_path / "thesis").iterdir()] == ["manifest.json"]


@pytest.mark.parametrize("name", ["wug", "demo", "gender", "mass-count", "scope"])
def test_a_manifest_plans_the_same_jobs_as_its_study_file(name, saved):
    study = load_study(name)
    again = resolved(json.loads(json.dumps(study.settings())), "the manifest")
    first, second = ([job.identity for job in planned(each, saved("qwen3_vl"))] for each in (study, again))
    assert first == second


def test_only_what_changes_a_result_is_computed_again(run, tmp_path, saved):
    assert run(**MECHANISMS)
    assert (
        run(**MECHANISMS, **{"mechanisms.equivalence": 2, "behaviour.smallest": 0.2, "title": "Mine"}) == []
    )
    assert json.loads((tmp_path / "run/manifest.json").read_text())["study"]["mechanisms"]["equivalence"] == 2
    settings = load_study("wug").settings()
    turned = settings | {
        "lexicon": dict(reversed(settings["lexicon"].items())),
        "cues": ["vision", "language"],
    }
    first, second = (resolved(each, "") for each in (settings, turned))
    assert study_digest(first) == study_digest(second)
    assert (
        len({frozenset(job.identity for job in planned(s, saved("qwen3_vl"))) for s in (first, second)}) == 1
    )


def test_an_analysis_that_has_not_run_may_be_added_with_any_settings(run, tmp_path):
    run()
    assert {name.split("-")[0] for name in run(**MECHANISMS, **{"mechanisms.das_steps": 2})} == {
        "fit_directions",
        "test_directions",
        "fit_map",
        "test_map",
    }
    assert run() == []
    assert len(table(tmp_path / "run", "odds"))


@pytest.mark.parametrize("damage", ["purge", "truncate", "alter", "remove one"])
def test_a_damaged_job_is_computed_again(damage, run, tmp_path):
    run()
    before = tables(tmp_path / "run")
    jobs = [min((tmp_path / "run/jobs").glob(f"{name}-*")) for name in ("learn_words", "test_behaviour")]
    for job in jobs:
        file = next(job.glob("*.parquet"))
        if damage in ("truncate", "alter"):
            content = file.read_bytes()
            file.write_bytes(content[:100] + (b"!" + content[101:]) * (damage == "alter"))
        else:
            for each in list(job.iterdir()) if damage == "purge" else [file]:
                each.unlink()
    assert sorted(run()) == [job.name for job in jobs]
    assert tables(tmp_path / "run") == before


def test_a_damaged_table_is_not_drawn_from(run, tmp_path):
    run()
    file = tmp_path / "run/tables/movement.csv"
    whole = file.read_text()
    file.write_text("".join(whole.splitlines(True)[:-2]))
    with pytest.raises(wuglab.WuglabError, match="movement.csv is damaged"):
        wuglab.redraw(tmp_path / "run")
    assert run() == []
    assert file.read_text() == whole


def test_check_refuses_what_run_refuses(cli, saved):
    settings = as_options(QUICK | {"language.sentences": ["The [wug] is.", "The [wugs] are."]})
    (checked, _, said), (ran, _, errors) = (
        cli(name, "wug", "-m", saved("llama"), *settings) for name in ("check", "run")
    )
    assert checked == ran == 2
    assert "differ only after the word" in said
    assert said == errors
    assert not list(Path().iterdir())


def test_check_refuses_a_component_that_the_model_lacks(cli, tmp_path):
    config = transformers.OPTConfig(
        vocab_size=6000, hidden_size=16, num_hidden_layers=2, ffn_dim=16, num_attention_heads=2
    )
    for part in (transformers.OPTForCausalLM(config), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "opt")
    status, _, errors = cli("check", "wug", "-m", tmp_path / "opt", "--set", "cues=language")
    assert status == 2
    assert "Set mechanisms.components to residual" in errors


def test_a_factor_with_the_name_of_any_column_of_the_results_is_refused(run, tmp_path):
    run(**MECHANISMS | {"analyses": "behaviour,mechanisms", "mechanisms.methods": "das,atp"})
    files = [tmp_path / "run/tables" / name for name in tables(tmp_path / "run")]
    found = [pd.read_csv(file) if file.suffix == ".csv" else pd.read_parquet(file) for file in files]
    names = {name for each in found if "attractors" in each for name in each} - {"attractors"}
    assert {"margin_first", "odds", "word:verb"} < names
    for name in ("distance", "word_order", "right", "levels"):
        assert load_study("wug", {"templates": [{name: 1, "text": "The {subject} {verb}"}]})
    for name in names:
        with pytest.raises(wuglab.WuglabError, match=f"cannot be called '{name}'"):
            load_study("wug", {"templates": [{name: 1, "text": "The {subject} {verb}"}]})


def test_changed_weights_are_another_model(saved, tmp_path, undrawn):
    folder = shutil.copytree(saved("llama"), tmp_path / "model")
    wuglab.run("wug", model=folder, settings=QUICK, out=tmp_path / "run")
    shutil.copytree(saved("llama", 1), folder, dirs_exist_ok=True)
    with pytest.raises(wuglab.WuglabError, match="another revision"):
        wuglab.run("wug", model=folder, settings=QUICK, out=tmp_path / "run")


def test_a_second_process_is_turned_away(saved, tmp_path):
    with RunFolder(tmp_path).claimed():
        done = subprocess.run(command(saved("llama"), tmp_path), capture_output=True, text=True)
    assert done.returncode == 2
    assert "Another wuglab process" in done.stderr


def test_a_run_killed_at_ten_random_moments_resumes_to_the_same_tables(saved, tmp_path):
    subprocess.run(command(saved("llama"), tmp_path / "calm", seeds=6), check=True, capture_output=True)
    folder, chance = tmp_path / "killed", random.Random(0)

    def written(where):
        return sum(len(list(where.glob(f"{part}/[!.]*"))) for part in ("jobs", "tables", "figures"))

    for goal in sorted(chance.sample(range(written(tmp_path / "calm") - 2), 10)):
        process = subprocess.Popen(
            command(saved("llama"), folder, seeds=6), stderr=subprocess.PIPE, text=True
        )
        process.stderr.readline()  # it holds the folder
        while written(folder) < goal and process.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.random() * 0.02)
        process.kill()
        process.communicate()
        assert not (folder / "report.html").exists()
    subprocess.run(command(saved("llama"), folder, seeds=6), check=True, capture_output=True)
    assert tables(folder) == tables(tmp_path / "calm")
    assert not list(folder.rglob(".wuglab-partial*"))


def test_a_run_that_meets_a_full_disk_resumes_to_the_same_tables(cli, saved, monkeypatch, undrawn):
    arguments = ["run", "wug", "-m", saved("llama"), *as_options(QUICK), "--out"]
    assert cli(*arguments, "calm")[0] == 0
    sync, statuses = os.fsync, []

    def filling(descriptor):
        if not room:
            os.ftruncate(descriptor, 3)
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    while 0 not in statuses:
        room = [0] * 4 * len(statuses)
        status, _, errors = cli(*arguments, "full")
        assert status == 0 or "No space left" in errors
        statuses.append(status)
    assert len(statuses) > 4
    assert tables("full") == tables("calm")


def test_an_unfinished_or_newer_or_tampered_folder_is_named(run, tmp_path):
    run()
    file = tmp_path / "run/manifest.json"
    manifest = json.loads(file.read_text())
    outside = {"tables": {"loss": {"file": "../run2.csv", "text": []}}}
    (tmp_path / "run2.csv").write_text("a\n1\n")
    for change, message in (
        ({"complete": False}, "not finished"),
        ({"format": 99}, "Upgrade wuglab"),
        (outside, "missing from the run"),
    ):
        file.write_text(json.dumps(manifest | change))
        with pytest.raises(wuglab.WuglabError, match=message):
            wuglab.redraw(tmp_path / "run")


@pytest.mark.parametrize("kind", ["contrast", "scope", "causalgym"])
def test_a_run_folder_of_format_1_is_redrawn_to_its_own_tables(kind, tmp_path, undrawn):
    """The summaries are deleted first, so they must be made again. Only their intervals may differ."""
    kept = FIXTURES / "format-1" / kind
    folder = Path(shutil.copytree(kept, tmp_path / "run"))
    summaries = [
        file for file in folder.glob("tables/*") if file.stem not in RunFolder(folder).finished()["tables"]
    ]
    for file in summaries:
        file.unlink()
    wuglab.redraw(folder)
    assert summaries
    assert "yes" not in set(findings(folder)["verdict"])
    for file in kept.glob("tables/*.csv"):
        old = table(kept, file.stem).filter(regex="^(?!.*(low|high|steers)$)")
        pd.testing.assert_frame_equal(table(folder, file.stem)[list(old)], old, rtol=1e-3, atol=1e-6)


def test_a_run_of_format_1_is_kept_whole_when_its_command_is_given_again(tmp_path, undrawn):
    kept = FIXTURES / "format-1/causalgym"
    folder, study = Path(shutil.copytree(kept, tmp_path / "run")), RunFolder(kept).finished()["study"]
    (tmp_path / "tasks.json").write_text(json.dumps(study["tasks"]))
    old_keys = {key: study[key] for key in ("methods", "train", "test", "steps")}
    wuglab.run("causalgym", settings=old_keys | {"templates": str(tmp_path / "tasks.json")}, out=folder)
    assert tables(folder / "format-1") == tables(kept)
    assert "selectivity_by_item.parquet" in tables(folder)
    pd.testing.assert_frame_equal(table(folder, "cells"), table(kept, "cells"), atol=0.05)
    assert wuglab.redraw(folder, folder / "format-1", out=tmp_path / "both").is_file()


def test_words_and_a_direction_of_format_1_give_what_they_gave():
    kept = FIXTURES / "format-1"
    expected, model = (
        json.loads((kept / "expected.json").read_text()),
        wuglab.load("EleutherAI/pythia-70m", dtype="float32"),
    )
    scores = wuglab.score(model, expected["sentences"], words=wuglab.load_words(kept / "words.safetensors"))
    np.testing.assert_allclose(scores["logprob"], expected["logprobs"], atol=0.02)
    pairs = wuglab.counterfactuals(model, expected["base"], expected["source"], ["subject", "rest"])
    np.testing.assert_allclose(
        wuglab.intervene(pairs, wuglab.load_direction(kept / "direction.safetensors"), "add")["odds"],
        expected["odds"],
        atol=0.02,
    )
