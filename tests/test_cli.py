import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import wuglab

PAIRS = "sentence_good,sentence_bad\nThe goat is,The goat are\nA cat is,A cat is\n"


def test_score_writes_only_the_table_to_standard_output(cli, saved):
    Path("in.csv").write_text("id;Sentence\n007;None\n8;Owls hunt.\n")
    status, out, _ = cli("score", "in.csv", "--model", saved("gpt2"))
    assert status == 0
    assert [line.split(",")[:2] for line in out.splitlines()] == [
        ["id", "Sentence"],
        ["007", "None"],
        ["8", "Owls hunt."],
    ]
    expected = [tiny.plain_score(tiny.model("gpt2"), text) for text in ("None", "Owls hunt.")]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["logprob"], expected, atol=1e-4)


def test_standard_input_words_and_a_view(cli, saved, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Owls hunt, daily.\n")))
    assert (
        cli(
            "score", "-", "-m", saved("gpt2"), "--by", "word", "--out", "new/out.jsonl", "--html", "view.html"
        )[0]
        == 0
    )
    assert list(pd.read_json("new/out.jsonl", lines=True)["word"]) == ["Owls", "hunt,", "daily."]
    assert "hunt," in Path("view.html").read_text()


def test_images_are_found_beside_the_table(cli, saved, images):
    Path("stimuli").mkdir()
    shutil.copy(images[0], "stimuli/a.png")
    Path("stimuli/in.csv").write_text("sentence,image\nOwls hunt.,a.png\nOwls hunt.,\n")
    found = pd.read_csv(
        io.StringIO(cli("score", "stimuli/in.csv", "-m", saved("qwen3_vl"), "--chat", "Caption.")[1])
    )
    expected = wuglab.score(
        tiny.model("qwen3_vl"),
        pd.DataFrame({"sentence": "Owls hunt.", "image": [images[0], None]}),
        chat="Caption.",
    )
    np.testing.assert_allclose(found["logprob"], expected["logprob"], atol=1e-4)


def test_pairs_takes_a_folder_and_gives_accuracy_by_group(cli, saved):
    Path("suite").mkdir()
    for name in ("a", "b"):
        Path(f"suite/{name}.csv").write_text(PAIRS)
    status, _, errors = cli(
        "pairs", "suite", "-m", saved("gpt2"), "--out", "out.csv", "--summary", "summary.csv"
    )
    assert status == 0
    assert "a.csv, row 3: the two sentences tokenise alike" in errors
    assert pd.read_csv("summary.csv")[["n", "ties"]].to_numpy().tolist() == [[1, 1], [1, 1], [2, 2]]
    if shutil.which("Rscript"):
        program = "t <- read.csv('out.csv'); cat(class(t$margin), class(t$correct), sum(is.na(t$correct)))"
        assert (
            subprocess.run(["Rscript", "-e", program], capture_output=True, text=True).stdout
            == "numeric logical 2"
        )


def test_suite_tests_predictions_and_plots_regions(cli, saved):
    conditions = [
        {
            "condition_name": verb,
            "regions": [{"region_number": 1, "content": "The goat "}, {"region_number": 2, "content": verb}],
        }
        for verb in ("is", "are")
    ]
    content = {
        "predictions": [{"type": "formula", "formula": "(*;%is%) < (*;%are%)"}],
        "items": [{"item_number": 4, "conditions": conditions}],
    }
    Path("mine.json").write_text(json.dumps(content))
    found = pd.read_csv(io.StringIO(cli("suite", "mine.json", "-m", saved("gpt2"), "--plot", "plot.png")[1]))
    singular, plural = (tiny.plain_score(tiny.model("gpt2"), f"The goat {verb}") for verb in ("is", "are"))
    assert found[["suite", "item_number", "correct"]].drop_duplicates().to_numpy().tolist() == [
        ["mine", 4, singular > plural]
    ]
    assert Path("plot.png").read_bytes()[1:4] == b"PNG"


def test_check_shows_tokens_and_flags(cli, saved):
    Path("in.csv").write_text(PAIRS + "The 鱼 is,The cat is\n", encoding="utf-8")
    out = cli("check", "in.csv", "-m", saved("bert"))[1]
    assert "[CLS] ⟦ The goat is ⟧ [SEP]" in out
    assert "tokenise alike" in out
    assert "unknown token for '鱼'" in out
    cli("check", "in.csv", "-m", saved("bert"), "-m", saved("llama"), "--out", "tokens.csv")
    assert list(pd.read_csv("tokens.csv")["model"].unique()) == [saved("bert"), saved("llama")]
    out = cli("check", "wug", "-m", saved("qwen3_vl"))[1]
    assert "Ġone [wug] ." in out
    assert "Estimated time" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score absent.csv -m MODEL", "Cannot read absent.csv"),
        ("score pairs.csv -m MODEL", "needs the columns 'sentence'"),
        ("score empty.csv -m MODEL", "empty.csv, row 3: 'continuation' is empty. Fill"),
        ("score picture.csv -m VISION", "picture.csv, row 2: cannot open the image absent.png"),
        ("pairs pairs.csv -m ./absent", "no model at ./absent"),
        ("pairs pairs.csv -m not/a/name", "Cannot find the model"),
        ("pairs pairs.csv -m MODEL --out pairs.csv", "would be replaced"),
        ("pairs pairs.csv -m MODEL --out out.doc", "ends in .csv"),
        ("pairs pairs.csv -m MODEL --start first", "not a known start"),
        ("pairs pairs.csv -m ./absent --pll orig", "Did you mean 'original'"),
        ("score empty.csv -m ./absent --by region", "Name the columns that hold the regions"),
        ("score empty.csv -m ./absent --top 3", "Score by token"),
        ("pairs pairs.csv -m MODEL --words pairs.csv", "Cannot read words"),
        ("check wug --start none", "--start is for a file of stimuli"),
        ("run wug --set seeds=2 --set seeds=3", "given twice"),
        ("run wugg", "Did you mean 'wug'"),
        ("run wug --set seed=3", "unknown key 'seed'. Did you mean 'seeds'"),
        ("run wug --set vision.image=3", "unknown key 'vision.image'. Did you mean 'images'"),
        ("run wug --set learning.rat=3", "unknown key 'learning.rat'. Did you mean 'rate'"),
        ("run wug --set seeds=many", "'seeds' is 'many'"),
        ("run wug --set seeds", "KEY=VALUE"),
        (
            "run wug --set language.sentences=exposures.txt",
            "exposures.txt, row 2: the exposure 'A wug.' has no new word",
        ),
        ("run wug --set vision.pictures.sg.folder=absent", "absent does not exist"),
        ("run mass-count --set analyses=mechanisms", "Add 'noun' to 'contrast.held_out'"),
        ("run wug -m MODEL", "reads no images. Add --set cues=language"),
        ("run scope --set languages=en,fr", "Write fr.toml"),
        ("run causalgym", "--set templates=FILE"),
        ("run broken.toml", "broken.toml is not valid TOML"),
        ("report .", "not a run folder"),
        ("new wug pairs.csv", "exists already"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_leaves_nothing(cli, saved, arguments, message):
    given = {
        "pairs.csv": PAIRS,
        "empty.csv": "prefix,continuation\na,b\nc,\n",
        "picture.csv": "sentence,image\na,absent.png\n",
        "exposures.txt": "One [wug].\nA wug.\n",
        "broken.toml": "seeds = = 3",
    }
    for name, content in given.items():
        Path(name).write_text(content)
    models = {"MODEL": saved("gpt2"), "VISION": saved("idefics3")}
    status, out, errors = cli(*(models.get(word, word) for word in arguments.split()))
    assert (status, out, errors.count("Error:")) == (2, "", 1)
    assert message in errors
    assert {file.name: file.read_text() for file in Path().iterdir()} == given


def test_a_model_too_large_for_memory_is_refused_before_its_weights_are_read(cli, saved):
    config = json.loads(Path(saved("llama"), "config.json").read_text())
    Path("huge").mkdir()
    Path("huge/config.json").write_text(
        json.dumps(config | {"hidden_size": 2**16, "intermediate_size": 2**22})
    )
    status, _, errors = cli("run", "gender", "-m", "huge")
    assert status == 2
    assert "too large for memory" in errors


def test_a_model_is_spread_over_gpus_only_when_one_is_too_small(monkeypatch):
    from wuglab.models import devices

    monkeypatch.setattr(devices, "free_bytes", lambda _: 40e9)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    gpu = torch.device("cuda")
    assert [devices.place("m", size, "bfloat16", gpu) for size in (7e9, 35e9)] == [gpu, "auto"]
    with pytest.raises(wuglab.WuglabError, match="too large"):
        devices.place("m", 400e9, "bfloat16", gpu)


def test_a_models_own_code_is_not_run(saved, tmp_path):
    folder = Path(shutil.copytree(saved("gpt2"), tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    with pytest.raises(wuglab.WuglabError, match="trust_remote_code"):
        wuglab.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_revision_is_loaded_by_name():
    from wuglab.models.identity import locate, revision_of

    commit = revision_of(locate("EleutherAI/pythia-70m"))
    assert wuglab.load(f"EleutherAI/pythia-70m@{commit}").name.endswith(commit)
    with pytest.raises(wuglab.WuglabError, match="at revision 'no-such-step'"):
        wuglab.load("EleutherAI/pythia-70m", revision="no-such-step")


@pytest.mark.parametrize(
    "arguments", ["--help", "run wug --set seed=1", "check scope --set items=x", "run mass-count -m ./absent"]
)
def test_help_and_mistakes_in_a_study_do_not_import_torch(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "wuglab", *arguments.split()],
        capture_output=True,
        text=True,
    )
    assert done.returncode == (0 if arguments == "--help" else 2)
    assert "typer" in done.stderr
    assert not any(line.endswith(" torch") for line in done.stderr.splitlines())
