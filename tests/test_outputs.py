"""Results that grow with their input, and outputs that are checked before the work."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny

import wuglab

PAIRS = "sentence_good,sentence_bad\nThe goat is,The goat are\n"


def text_of(count, seed=0):
    return "".join(np.random.default_rng(seed).choice(tiny.corpus(), count)).strip()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["word", "token", "candidates", "flags"])
def test_output_grows_no_faster_than_the_text(tmp_path, kind):
    model, sizes = tiny.model("gpt2"), []
    for count in (300, 1500):
        if kind == "candidates":
            found = wuglab.choose(model, {"prefix": ["A"], "candidates": ["|".join(map(str, range(count)))]})
        elif kind == "flags":
            text = text_of(count // 4)
            found = wuglab.score(model, {"sentence": [text], "words": [" ".join(text)]}, "word")
        else:
            found = wuglab.score(model, {"sentence": [text_of(count)], "more": [{"a": text_of(count)}]}, kind)
        sizes.append(len(found.to_csv()) / len(found))
    assert sizes[1] < 1.2 * sizes[0]


@pytest.mark.filterwarnings("ignore:Cells of")
def test_long_texts_stay_apart_and_short_ones_whole():
    model, start = tiny.model("gpt2"), text_of(200)
    texts = [start + " goat", start + " goats", "Owls hunt."]
    sums = wuglab.score(model, texts, "word").groupby("sentence", sort=False)["logprob"].sum()
    whole = wuglab.score(model, texts)
    np.testing.assert_allclose(sums, whole["logprob"], atol=1e-2)
    assert (whole["sentence"].tolist(), sums.index[2]) == (texts, "Owls hunt.")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("sentence,n,n\na,1,2\n", "score -o out.parquet", "two columns called 'n'"),
        ("sentence,n,n\na,1,2\n", "score -o out.jsonl", "two columns called 'n'"),
        ("sentence,n\na,\x07\n", "score -o out.xlsx", "row 2 of 'n' has a control character"),
        ("sentence\n" + "a " * 20_000, "score -o out.xlsx", "too long a text"),
        ("sentence\n" + "a" * 40_000, "score --by word -o out.xlsx", "too long a text"),
        ("sentence\n" + "a " * 11 + "a" * 40_000, "score --by word -o out.xlsx", "does not fit"),
        ("sentence\na\n", "score --candidates a,\x07 -o out.xlsx", "control character"),
        ("sentence\na b c d\n", "score --by token -o out.xlsx", "it has 4 rows"),
        ("sentence,words\na b,a b\nc d,c\nz,y\n", "score --by word", "row 3, column 'words'"),
        ("a,b,condition\nx,y,1\n,,2\nz,,3\n", "score --regions a,b", "row 3: the text has no tokens"),
        ("a,condition\nx,\n", "score --regions a --by region --plot plot.png", "'condition' is empty"),
        ("sentence_good,sentence_bad,g,g\na,b,1,2\n", "pairs --group g", "more than one column called 'g'"),
        ("sentence_good,sentence_bad,g\na,b,\x07\n", "pairs --group g --summary s.xlsx", "control character"),
        (PAIRS, "pairs -o r.csv --summary r.csv", "two outputs"),
        (PAIRS, "pairs -o r.csv --summary new/../r.csv", "two outputs"),
        (PAIRS, "pairs -o r.csv -o s.csv", "--out is given twice"),
        (PAIRS, "pairs --measure slor --frequencies in.csv", "needs the columns 'word'"),
        (PAIRS, "check --set seeds=2", "--set is for a study"),
    ],
    ids=lambda value: value[:40],
)
def test_what_can_be_known_at_the_start_is_refused_there(
    cli, saved, unscored, monkeypatch, content, arguments, message
):
    monkeypatch.setattr("wuglab.store.tables._WORKBOOK_ROWS", 3)
    monkeypatch.setattr("wuglab.scoring.items._BLOCK", 1)
    Path("in.csv").write_text(content)
    command, *options = arguments.split(" ")
    status, _, errors = cli(command, "in.csv", "-m", saved("gpt2"), *options)
    assert (status, os.listdir()) == (2, ["in.csv"])  # noqa: PTH208
    assert message in errors


def test_a_later_files_fault_is_met_before_the_first_is_scored(cli, saved, unscored):
    Path("a.csv").write_text(PAIRS)
    Path("b.csv").write_text("sentence_good,sentence_bad,image\na,b,absent.png\n")
    assert "b.csv, row 2: cannot open the image" in cli("pairs", "a.csv", "b.csv", "-m", saved("idefics3"))[2]


def test_no_output_replaces_an_input(cli, saved, images):
    shutil.copy(images[0], "a.png")
    Path("in.csv").write_text("a,condition,image\nOwls,x,a.png\n")
    options = ("-m", saved("idefics3"), "--by", "region", "--regions", "a")
    assert "also an input" in cli("score", "in.csv", *options, "--plot", "a.png")[2]
    assert Path("a.png").read_bytes() == images[0].read_bytes()
    Path("link.csv").symlink_to("in.csv")
    assert "also an input" in cli("score", "in.csv", *options, "--out", "link.csv")[2]


def test_nor_does_it_in_python(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(PAIRS)
    for source in (tmp_path / "b.csv", tmp_path):
        with pytest.raises(wuglab.WuglabError, match="also an input"):
            wuglab.pairs(tiny.model("gpt2"), source, out=tmp_path / "b.csv")


def test_a_link_and_a_files_permissions_are_kept(cli, saved):
    Path("in.csv").write_text(PAIRS)
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    assert cli("pairs", "in.csv", "-m", saved("gpt2"), "--out", "link.csv")[0] == 0
    assert Path("link.csv").is_symlink()
    assert "margin" in Path("private.csv").read_text()
    assert Path("private.csv").stat().st_mode & 0o777 == 0o600


def test_a_carriage_return_does_not_end_a_row(tmp_path):
    wuglab.write_table(pd.DataFrame({"sentence": ["a\rb"], "n": [1]}), tmp_path / "a.csv")
    assert len(wuglab.read_table(tmp_path / "a.csv")) == 1


def test_the_keys_of_a_grouping_are_written(tmp_path):
    wuglab.write_table(pd.DataFrame({"g": ["a", "b"], "x": [1, 2]}).groupby("g").sum(), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "g,x\na,1\nb,2\n"
