import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy.stats import ttest_1samp
from studies import QUICK, SMALL, findings, table

import wuglab
from wuglab.analyses.learning import CONDITIONS
from wuglab.sources.contrast import minimal_pairs
from wuglab.sources.items import with_new_words
from wuglab.stimuli.drawing import draw
from wuglab.study.files import load_study


@pytest.fixture(scope="module")
def whole(saved, tmp_path_factory):
    return wuglab.run(
        "wug", model=saved("qwen3_vl"), settings=SMALL, out=tmp_path_factory.mktemp("wug")
    ).parent


def test_the_whole_study_runs_on_qwen3_vl_through_its_own_processor(whole, saved):
    assert "Qwen3VLProcessor" in [
        cls.__name__ for cls in type(wuglab.load(saved("qwen3_vl")).tokens.pictures.processor).__bases__
    ]
    accuracy = table(whole, "accuracy")
    assert set(accuracy["condition"]) == set(CONDITIONS) - {"placebo"}
    assert len(accuracy.drop_duplicates(["condition", "seed", "attractors"])) == len(accuracy) == 7 * 2 * 4
    assert set(table(whole, "odds")["method"]) == {"das", "diffmean", "probe", "atp", "whole", "random"}
    assert list(table(whole, "mixed_model")["term"]) == [
        "(Intercept)",
        "cuevision",
        "attractors",
        "methoddiffmean",
        "methodprobe",
    ]
    figures = {
        "accuracy",
        "plain-accuracy",
        "production",
        "separation",
        "map",
        "map-by-method",
        "gains",
        "odds-by-rate",
        "movement",
        "sweep",
        "loss",
        "odds-chosen",
        "odds-by-layer",
        "odds-by-condition",
        "odds-by-seed",
        "attribution",
    }
    assert {file.name for file in (whole / "figures").iterdir()} == {
        f"{name}.{kind}" for name in figures for kind in ("png", "pdf")
    }
    assert "http" not in (whole / "report.html").read_text("utf-8").split("<h1>")[0]
    assert {"learned_vision", "moved_language", "direction_real", "cues_differ"} < set(findings(whole).index)
    assert "yes" not in set(findings(whole)["verdict"])
    assert {file.suffix for file in whole.rglob("[!.]*.*")} == {
        ".html",
        ".json",
        ".csv",
        ".parquet",
        ".png",
        ".pdf",
        ".safetensors",
    }
    assert "<|vision_start|>" in table(whole, "lessons")["frame"][1]


def test_qwen3_vl_loads_from_files_that_name_its_video_and_fast_image_processors(saved, tmp_path, images):
    folder = Path(shutil.copytree(saved("qwen3_vl"), tmp_path / "model"))
    settings = json.loads((folder / "processor_config.json").read_text())["image_processor"]
    (folder / "processor_config.json").unlink()
    settings |= {"processor_class": "Qwen3VLProcessor", "image_processor_type": "Qwen2VLImageProcessorFast"}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    (folder / "video_preprocessor_config.json").write_text(
        '{"video_processor_type": "Qwen3VLVideoProcessor"}'
    )
    rows = pd.DataFrame({"sentence": "Owls hunt.", "image": images})
    np.testing.assert_allclose(
        *(wuglab.score(m, rows)["logprob"] for m in (folder, tiny.model("qwen3_vl"))), atol=1e-4
    )


def test_its_numbers_follow_from_its_saved_words(whole, saved):
    model, study = wuglab.load(saved("qwen3_vl")), load_study("wug", SMALL).stimuli
    words, start = (
        wuglab.load_words(next(whole.glob(f"artifacts/*/words-{name}.safetensors"))).select(1)
        for name in ("vision", "untrained")
    )
    texts = with_new_words(study.item_sets(None)[2], words.names).texts.to_numpy()[8:16].reshape(4, 2, -1)
    columns = list(study.item_sets(None)[2].texts)

    def plural_preference(subject, attractors):
        rows = texts[:, 1 - attractors].copy()
        rows[:, columns.index("subject")] = texts[:, subject, columns.index("subject")]
        sentences = ["".join([*row[:-1], verb]) for row, own in zip(rows, texts) for verb in own[:, -1]]
        scores = wuglab.score(model, sentences, words=words, chat=study.chat)["logprob"].to_numpy()
        return scores[1::2] - scores[::2]

    plural = np.array([[plural_preference(subject, other) for other in (0, 1)] for subject in (0, 1)])
    (row,) = (
        table(whole, "accuracy").query("condition == 'vision' and seed == 1 and attractors == 2").itertuples()
    )
    assert row.accuracy == np.mean([plural[0, 1] < 0, plural[1, 0] > 0])
    assert row.matching_accuracy == np.mean([plural[0, 0] < 0, plural[1, 1] > 0])
    assert row.swap_accuracy == np.mean(plural[1] > plural[0])
    margins = pd.read_parquet(whole / "tables/margins_by_item.parquet").query(
        "condition == 'vision' and seed == 1 and attractors == 2"
    )[["matching_first", "margin_first", "margin_second", "matching_second"]]
    np.testing.assert_allclose(margins * [-1, -1, 1, 1], plural.reshape(4, -1).T, atol=1e-4)

    reference = table(whole, "reference")
    means = [
        model.embedding.weight[[tiny.ids_of(model, " " + w)[1] for w in part["word"]]].mean(0).cpu().numpy()
        for _, part in reference.groupby("number", sort=False)
    ]
    expected = (
        (words.inputs[0] - start.inputs[0]) @ (means[0] - means[1]) / np.linalg.norm(means[0] - means[1])
    )
    np.testing.assert_allclose(
        table(whole, "movement").query("condition == 'vision' and seed == 1")["movement"], expected, atol=1e-4
    )


def test_each_words_movement_has_students_t_test(whole):
    moved = table(whole, "movement").query("condition == 'vision' and number == 'pl'")["movement_pca"]
    (row,) = (
        table(whole, "movement_summary")
        .query("condition == 'vision' and number == 'pl' and measure == 'PCA plane'")
        .itertuples()
    )
    expected = ttest_1samp(moved, 0)
    assert (row.t, row.df, row.p) == pytest.approx(
        (expected.statistic, expected.df, expected.pvalue), rel=1e-3
    )


def test_the_odds_at_a_learning_rate_are_those_of_a_study_at_that_rate(whole, saved, tmp_path, undrawn):
    settings = {key: value for key, value in SMALL.items() if key != "learning.rates"}
    settings |= {"analyses": "mechanisms", "learning.rate": 0.03, "seeds": 1}
    wuglab.run("wug", model=saved("qwen3_vl"), settings=settings, out=tmp_path)
    by_rate = table(whole, "odds_by_rate").set_index(["rate", "condition", "method", "attractors"])["odds"]
    alone = table(tmp_path, "odds_by_seed").set_index(["condition", "method", "attractors"])["odds"]
    assert len(by_rate[0.03]) == 2 * 6 * 4
    np.testing.assert_allclose(by_rate[0.03], alone[by_rate[0.03].index], atol=1e-3)
    assert (by_rate[0.03] - by_rate[0.0003]).abs().max() > 0.01


def test_at_the_last_layer_swapping_the_whole_vector_gives_the_sources_preference(whole, saved):
    study = load_study("wug", SMALL).stimuli
    pairs = minimal_pairs(study.item_sets(None)[0])
    expected = (
        wuglab.pairs(wuglab.load(saved("qwen3_vl")), pairs, chat=study.chat)["margin"]
        .to_numpy()
        .reshape(-1, 2)
        .sum(1)
    )
    found = pd.read_parquet(whole / "tables/odds_by_item.parquet").query(
        "condition == 'real' and method == 'whole' and layer == 2 and template == 0"
    )
    np.testing.assert_allclose(found["odds"], expected[found["item"]], atol=1e-4)


def test_the_papers_recipe_with_the_sentence_loss(saved, tmp_path, undrawn):
    settings = SMALL | {
        "recipe": "paper",
        "learning.loss": "sentence",
        "mechanisms.train_items": 60,
        "mechanisms.test_items": 40,
    }
    wuglab.run("wug", model=saved("idefics3"), settings=settings, out=tmp_path)
    assert set(table(tmp_path, "loss")["rate"]) == {1e-3}
    odds = table(tmp_path, "odds")
    assert 0 < odds["n_items"].max() < 40
    assert set(table(tmp_path, "odds_by_seed")["seed"]) == {0}


def test_a_users_own_sentences_word_lists_and_images(saved, tmp_path, undrawn):
    file = wuglab.new("wug", tmp_path / "mine")
    for level, count in (("one", 1), ("many", 3)):
        (file.parent / level).mkdir()
        for seed in range(4):
            draw("objects", [count], seed).resize((64, 48)).save(file.parent / level / f"{seed}.JPG")
    (file.parent / "mine.csv").write_text(
        "Sentence\nA <b>[wug]</b>.\nOne [wug].\nTwo [wugs].\nSome [wugs].\n"
    )
    (file.parent / "nouns.tsv").write_text("SG\tPL\ncat\tcats\ndog\tdogs\ngoat\tgoats\nhill\thills\n")
    changes = 'extends = "study.toml"\nlanguage.sentences = "mine.csv"\nlexicon.subject = "nouns.tsv"\n'
    (file.parent / "own.toml").write_text(
        changes + 'vision.pictures = { sg = { folder = "one" }, pl = { folder = "many" } }'
    )
    report = wuglab.run(
        file.parent / "own.toml",
        model=saved("gemma3"),
        settings=SMALL | {"analyses": "behaviour"},
        out=tmp_path / "run",
    )
    assert table(report.parent, "lessons")[["taught", "held_out"]].to_numpy().tolist() == [[4, 8], [4, 4]]
    assert {sentence.split()[2] for sentence in table(report.parent, "examples")["sentence_good"]} == {
        "cat",
        "cats",
        "goat",
        "goats",
    }
    assert "&lt;b&gt;[wug]" in report.read_text("utf-8")


@pytest.mark.parametrize(("name", "factor"), [("gender", "distractors"), ("mass-count", "frame")])
def test_the_other_bundled_contrasts_are_data_alone(name, factor, saved, tmp_path, undrawn):
    file = wuglab.new(name, tmp_path / "copy")
    assert {path.suffix for path in file.parent.iterdir()} == {".toml"}
    settings = {
        key: value for key, value in SMALL.items() if name != "gender" or not key.startswith("vision")
    }
    wuglab.run(file, model=saved("qwen3_vl"), settings=settings, out=tmp_path / "run")
    accuracy = table(tmp_path / "run", "accuracy")
    assert accuracy[factor].nunique() == 2 + (name == "mass-count")
    assert "yes" not in set(findings(tmp_path / "run")["verdict"])
    assert ("placebo" in set(accuracy["condition"])) == (name == "mass-count")
    assert {"real", "language", "shuffled", "untrained"} <= set(accuracy["condition"])


def test_a_contrast_without_new_words_runs_on_a_masked_model(saved, tmp_path, undrawn):
    settings = SMALL | {"cues": [], "analyses": "behaviour,mechanisms", "mechanisms.components": "residual"}
    wuglab.run("wug", model=saved("bert"), settings=settings, out=tmp_path)
    assert (
        set(table(tmp_path, "accuracy")["condition"]) == set(table(tmp_path, "odds")["condition"]) == {"real"}
    )


def test_a_comparison_adds_the_model_term_without_loading_a_model(
    whole, saved, tmp_path, undrawn, monkeypatch
):
    other = wuglab.run("wug", model=saved("idefics3"), settings=SMALL, out=tmp_path / "other").parent
    monkeypatch.setattr("wuglab.models.loading.empty_network", None)
    both = wuglab.redraw(whole, other, out=tmp_path / "both").parent
    assert table(both, "mixed_model")["term"].str.startswith("model").sum() == 1
    pd.testing.assert_frame_equal(
        table(both, "accuracy").query("model == @saved('idefics3')").reset_index(drop=True),
        table(other, "accuracy"),
    )
    with pytest.raises(wuglab.WuglabError, match="another run"):
        wuglab.redraw(whole, other, out=other)


def test_untied_embeddings_learn_number_on_pythia(tmp_path, undrawn):
    settings = {"cues": "language", "analyses": "behaviour", "seeds": 10, "items": 20}
    wuglab.run("wug", model="EleutherAI/pythia-70m", settings=settings, out=tmp_path)
    assert not table(tmp_path, "lessons")["tied"].any()
    assert (
        table(tmp_path, "accuracy")
        .query("condition == 'language' and attractors < 2")
        .groupby("attractors")["swap_accuracy"]
        .mean()
        .min()
        >= 0.85
    )
    assert findings(tmp_path)["verdict"].to_dict() == {"learned_language": "yes", "real_words": "yes"}


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"learning.epochs": 6, "learning.rate": 3e-4}, "converged"),
        ({"learning.rates": [1e-6, 1e-5, 1e-3]}, "rate_inside_grid"),
    ],
)
def test_unfinished_training_withholds_the_conclusion(settings, check, tmp_path, undrawn):
    settings |= {
        "cues": "language",
        "analyses": "behaviour",
        "seeds": 4,
        "items": 8,
        "learning.sweep_seeds": 1,
    }
    wuglab.run(
        "wug", model="distilbert/distilgpt2", settings={"learning.epochs": 30} | settings, out=tmp_path
    )
    finding = findings(tmp_path).loc["learned_language"]
    assert finding["estimate"] > 0.8
    assert finding["verdict"] == "cannot tell"
    assert check in finding["failed_checks"]


def test_a_confound_that_the_file_names_withholds_every_conclusion(saved, tmp_path, undrawn):
    wuglab.run("wug", model=saved("llama"), settings=QUICK | {"confound": "it is flawed"}, out=tmp_path)
    assert findings(tmp_path)["failed_checks"].str.contains("no_confound").all()


def test_a_random_model_gives_a_null_report(saved, tmp_path, undrawn):
    wuglab.run("wug", model=saved("llama"), settings=QUICK | {"seeds": 8, "items": 12}, out=tmp_path)
    assert "positive_control" in findings(tmp_path)["failed_checks"]["learned_language"]
    assert findings(tmp_path)["verdict"]["learned_language"] == "cannot tell"


def test_causalgym_reads_a_file_of_tasks(saved, tmp_path):
    variables = {
        "noun": {"sg": ["cat", "goat"], "pl": ["cats", "goats"]},
        "by.word": ["near", "by"],
        "by.what": ["the hill", "a lake"],
    }
    task = {
        "templates": ["The {noun} {by.word} {by.what}"],
        "label": "noun",
        "labels": {"sg": ["is"], "pl": ["are"]},
    }
    Path(tmp_path / "tasks.json").write_text(
        json.dumps({"agree": task | {"variables": variables, "result_prepend_space": True}, "other": {}})
    )
    settings = {
        "templates": str(tmp_path / "tasks.json"),
        "tasks": "agree",
        "train": 16,
        "test": 8,
        "steps": 5,
    }
    folder = wuglab.run("causalgym", model=saved("gpt_neox"), settings=settings, out=tmp_path / "run").parent
    cells, overall = table(folder, "cells"), table(folder, "overall").set_index("method")
    assert list(cells["region"].unique()) == ["noun", "by.word", "by.what"]
    grid = cells.query("method == 'whole'").pivot(index="layer", columns="region", values="odds")
    assert overall.loc["whole", "odds"] == pytest.approx(grid.max(axis=1).mean())
    assert (
        grid.loc[2, ["noun", "by.word"]] == 0
    ).all()  # nothing reads an earlier token after the last block
    mapped = table(folder, "map").query("method == 'whole'")
    pd.testing.assert_frame_equal(mapped.pivot(index="layer", columns="region", values="odds"), grid)
    assert (folder / "figures/1-agree.png").is_file()
