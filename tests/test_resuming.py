"""A long call that writes a file goes on from where it stopped, and never from what is stale."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from PIL import Image

import wuglab
from wuglab.engine import stream
from wuglab.engine.digest import model_digest
from wuglab.scoring import shards
from wuglab.store.scratch import Scratch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCRATCH = Path(".out.csv.wuglab-resume")
NOUNS = "goat cat owl farmer pilot horse lake bridge hill doctor river  dog".split(" ")
TEXTS = [f"{first} {noun} is near the {first} ones" for noun in NOUNS for first in ("The", "A")]
PAIRS = pd.DataFrame({"sentence_good": TEXTS, "sentence_bad": [t.replace(" is ", " are ") for t in TEXTS]})


class Engine:
    """Counts the shards that reach the engine, and can fail at one."""

    def __init__(self, monkeypatch):
        self.count, self.stop, self.error = 0, None, KeyboardInterrupt
        for name in ("score.totals", "pairs.totals", "choose.totals", "units.totals", "units.distributions"):
            function = getattr(stream, name.partition(".")[2])
            monkeypatch.setattr(f"wuglab.scoring.{name}", partial(self._counted, function))

    def _counted(self, function, *arguments):
        if self.count == self.stop:
            raise self.error
        self.count += 1
        return function(*arguments)

    def counting(self, call, stop=None):
        self.count, self.stop = 0, stop
        return call(), self.count

    def interrupt(self, call, stop):
        with pytest.raises(KeyboardInterrupt):
            self.counting(call, stop)


@pytest.fixture
def engine(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "_MOST_TOKENS", 40)
    pd.DataFrame({"sentence": TEXTS}).to_csv("in.csv", index=False)
    PAIRS.to_csv("pairs.csv", index=False)
    return Engine(monkeypatch)


def write_suite():
    def item(number, texts):
        regions = [[{"region_number": 1, "content": text}] for text in texts]
        conditions = [{"condition_name": name, "regions": each} for name, each in zip("ab", regions)]
        return {"item_number": number, "conditions": conditions}

    items = [item(number, texts) for number, texts in enumerate(PAIRS.to_numpy().tolist())]
    Path("suite.json").write_text(json.dumps({"predictions": ["(1;%a%) < (1;%b%)"], "items": items}))
    return "suite.json"


def new_words(model, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(2, 1, model.embedding.weight.shape[1]))
    vectors, biases = vectors.astype(np.float32), np.zeros((2, 1), np.float32)
    return wuglab.Words(("[wug]",), (3, 5), vectors, vectors, biases, model.name, model.fingerprint)


def coloured(*colours):
    images = [f"{number}.png" for number in range(len(colours))]
    for image, colour in zip(images, colours):
        Image.new("RGB", (32, 32), colour).save(image)
    return {"sentence": TEXTS, "image": (images * len(TEXTS))[: len(TEXTS)]}


WUGS = [text.replace("near", "[wug]") for text in TEXTS]
CALLS = {
    "item": ("gpt2", lambda m, **o: wuglab.score(m, TEXTS, **o)),
    "word": ("gpt2", lambda m, **o: wuglab.score(m, TEXTS, "word", **o)),
    "token": ("gpt2", lambda m, **o: wuglab.score(m, TEXTS, "token", top=2, start="none", **o)),
    "region": ("bloom", lambda m, **o: wuglab.score(m, {1: TEXTS, 2: ""}, "region", regions=[1, 2], **o)),
    "masked": ("bert", lambda m, **o: wuglab.score(m, TEXTS, **o)),
    "images": ("idefics3", lambda m, **o: wuglab.score(m, coloured("red", "blue", "green"), **o)),
    "seeds": ("llama", lambda m, **o: wuglab.score(m, WUGS, words=new_words(m), **o)),
    "choose": ("gpt2", lambda m, **o: wuglab.choose(m, TEXTS, ["is", "is here", "are"], **o)),
    "pairs": ("gpt2", lambda m, **o: wuglab.pairs(m, PAIRS, measure="slor", frequencies={"the": 2}, **o)),
    "suite": ("gpt2", lambda m, **o: wuglab.suite(m, write_suite(), **o)),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_interrupted_call_computes_only_the_rest_and_writes_the_same_bytes(engine, name, recwarn):
    family, call = CALLS[name]
    model = tiny.model(family)
    whole, total = engine.counting(lambda: call(model))
    wuglab.write_table(whole, "whole.parquet")
    warned = str(recwarn.pop().message)
    engine.interrupt(lambda: call(model, out="out.parquet"), total - 1)
    recwarn.clear()
    again = tiny.fresh(family)
    found, count = engine.counting(lambda: call(again, out="out.parquet"))
    assert (count, total > 2) == (1, True)
    pd.testing.assert_frame_equal(found, whole, check_exact=True)
    assert Path("out.parquet").read_bytes() == Path("whole.parquet").read_bytes()
    assert str(recwarn.pop().message) == warned
    assert not list(Path().glob(".*"))


def test_shards_do_not_change_the_scores(engine):
    model, texts = tiny.model("gpt2"), [text for text in TEXTS if "  " not in text]
    found, count = engine.counting(lambda: wuglab.score(model, texts))
    np.testing.assert_allclose(found["logprob"], [tiny.plain_score(model, t) for t in texts], atol=1e-4)
    assert count > 2


def test_what_rows_share_counts_once_and_a_masked_models_copies_all_count(engine):
    table = {"prefix": " ".join(TEXTS[:2]), "continuation": list("abcdefgh")}
    assert engine.counting(lambda: wuglab.score(tiny.model("gpt2"), table))[1] == 1
    assert engine.counting(lambda: wuglab.score(tiny.model("bert"), TEXTS[:6]))[1] == 6


def test_ctrl_c_ends_with_one_line_and_the_scratch_folder_is_private(engine, cli, saved):
    command = ("score", "in.csv", "-m", saved("gpt2"))
    (status, _, errors), _ = engine.counting(lambda: cli(*command), 2)
    assert (status, "resumes" in errors, list(Path().glob(".*"))) == (130, False, [])
    (status, _, errors), _ = engine.counting(lambda: cli(*command, "-o", "out.csv"), 2)
    assert status == 130
    assert errors.splitlines()[-1].startswith("Interrupted.")
    assert errors.endswith("the same command resumes.\n")
    assert SCRATCH.stat().st_mode & 0o777 == 0o700


def test_a_killed_process_is_resumed_by_another(engine, cli, saved):
    command = ["score", "in.csv", "-m", saved("gpt2"), "-o", "out.csv"]
    (_, whole, _), total = engine.counting(lambda: cli(*command[:-2]))
    program = f"""
import os, pathlib, signal
from wuglab.cli import main
from wuglab.scoring import shards
shards._MOST_TOKENS, sync = 40, os.fsync
def die(file):
    if len(list(pathlib.Path({str(SCRATCH)!r}).glob("[!.]*"))) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = die
main({command})"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert engine.counting(lambda: cli(*command))[1] == total - 2
    assert (Path("out.csv").read_text(), SCRATCH.exists()) == (whole, False)


def fill_disk(monkeypatch, writes):
    """The disk is full after this many files."""
    room = iter(range(writes))

    def sync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)


@pytest.mark.parametrize("at", ["the first shard", "the third shard", "the output", "the summary"])
def test_a_full_disk_loses_nothing_finished(engine, cli, saved, monkeypatch, at):
    command = ("pairs", "pairs.csv", "-m", saved("gpt2"), "-o", "out.csv", "--summary", "summary.csv")
    (_, whole, _), total = engine.counting(lambda: cli(*command[:4]))
    kept = {"the first shard": 0, "the third shard": 2}.get(at, total)
    with monkeypatch.context() as patch:
        fill_disk(patch, 2 * kept + (at == "the summary"))
        status, _, errors = cli(*command)
    assert (status, "No space left" in errors, "is lost" in errors) == (1, True, False)
    assert ("resumes" in errors, SCRATCH.exists()) == (kept > 0, kept > 0)
    assert engine.counting(lambda: cli(*command))[1] == total - kept
    assert (Path("out.csv").read_text(), SCRATCH.exists()) == (whole, False)


def test_finished_models_are_not_scored_again(engine, cli, saved):
    Path("in.csv").write_text("sentence\nOwls hunt.\n")
    command = ("score", "in.csv", "-m", saved("gpt2"), "-m", saved("llama"), "-o", "out.csv")
    whole, engine.error = cli(*command[:-2])[1], wuglab.WuglabError("It gave NaN.")
    (status, _, errors), _ = engine.counting(lambda: cli(*command), 1)
    assert (status, "resumes" in errors) == (2, True)
    assert engine.counting(lambda: cli(*command))[1] == 1
    assert Path("out.csv").read_text() == whole


@pytest.mark.parametrize("damage", ["truncated", "emptied", "file"])
def test_a_damaged_shard_is_computed_again(engine, damage):
    def call(**options):
        return wuglab.score(tiny.model("gpt2"), TEXTS, **options)

    whole, total = engine.counting(call)
    engine.interrupt(lambda: call(out="out.csv"), total - 1)
    file = next(SCRATCH.glob("*/*.parquet"))
    if damage == "truncated":
        file.write_bytes(file.read_bytes()[:-9])
    else:
        shutil.rmtree(file.parent)
        file.parent.mkdir() if damage == "emptied" else file.parent.touch()
    found, count = engine.counting(lambda: call(out="out.csv"))
    pd.testing.assert_frame_equal(found, whole, check_exact=True)
    assert count == 2


def altered(family, change):
    model = tiny.fresh(family)
    change(model.network)
    return model


def nudge(network):
    """One weight, in a way that neither a sample of them nor torch's count of changes would show."""
    network.transformer.h[1].mlp.c_fc.bias.data[3] += 1


def hook(network):
    network.transformer.h[0].mlp.register_forward_hook(lambda _, __, output: 2 * output)


def changes():
    """For each case: a function, its arguments, and those that then change."""
    gpt2, bert = tiny.model("gpt2"), tiny.model("bert")
    plain, pairs = {"model": gpt2, "table": TEXTS}, {"model": gpt2, "table": PAIRS}
    slor = pairs | {"measure": "slor", "frequencies": {"the": 2, "is": 1}}
    letters = {"sentence": TEXTS, "words": [" ".join(text) for text in TEXTS]}
    words = new_words(gpt2)
    return {
        "text": ("score", plain, {"table": [text + "." for text in TEXTS]}),
        "start": ("score", plain, {"start": "space"}),
        "chat": ("score", plain | {"chat": "Go on."}, {"chat": "Stop."}),
        "unit": ("score", plain | {"by": "word"}, {"by": "token"}),
        "top": ("score", plain | {"by": "token", "top": 1}, {"top": 2}),
        "segmentation": ("score", plain | {"by": "word"}, {"table": letters}),
        "pll": ("score", plain | {"model": bert}, {"pll": "original"}),
        "weight": ("score", plain, {"model": altered("gpt2", nudge)}),
        "dtype": ("score", plain, {"model": altered("gpt2", lambda network: network.to(torch.bfloat16))}),
        "setting": ("score", plain, {"model": tiny.fresh("gpt2", layer_norm_epsilon=0.1)}),
        "hook": ("score", plain, {"model": altered("gpt2", hook)}),
        "words": (
            "score",
            plain | {"table": WUGS, "words": words},
            {"words": replace(words, biases=words.biases + 1)},
        ),
        "measure": ("pairs", pairs, {"measure": "mean"}),
        "frequencies": ("pairs", slor, {"frequencies": {"the": 3, "is": 1}}),
        "bad member": ("pairs", pairs, {"table": PAIRS.assign(sentence_bad=PAIRS["sentence_bad"] + ".")}),
        "candidates": ("choose", plain | {"candidates": ["is", "are"]}, {"candidates": ["is", "was"]}),
    }


def test_nothing_stale_is_used_after_a_change(engine):
    for name, (function, before, changed) in changes().items():

        def call(arguments, function=function, **options):
            return lambda: getattr(wuglab, function)(**arguments, **options)

        whole, total = engine.counting(call(before | changed))
        engine.interrupt(call(before, out="out.csv"), 1)
        found, count = engine.counting(call(before | changed, out="out.csv"))
        pd.testing.assert_frame_equal(found, whole, check_exact=True, obj=name)
        assert (count, SCRATCH.exists()) == (total, False), name


@pytest.mark.parametrize("opened", [False, True])
def test_an_image_counts_by_its_pixels(engine, opened):
    def call(*colours):
        table = coloured(*colours)
        table["image"] = [Image.open(name).copy() if opened else name for name in table["image"]]
        return lambda: wuglab.score(tiny.model("idefics3"), table, out="out.csv")

    total = engine.counting(call("red", "blue"))[1]
    engine.interrupt(call("red", "blue"), 2)
    assert engine.counting(call("red", "blue"))[1] == total - 2
    engine.interrupt(call("red", "blue"), 2)
    assert engine.counting(call("green", "white"))[1] == total


def test_a_folders_weights_count_and_its_name_and_other_columns_do_not(engine):
    def call(folder, table):
        return lambda: wuglab.score(folder, table, out="out.csv")

    total = engine.counting(call(tiny.save("gpt2", "a"), TEXTS))[1]
    engine.interrupt(call("a", TEXTS), 2)
    Path("a").rename("b")
    assert engine.counting(call("b", {"sentence": TEXTS[::-1], "note": "new"}))[1] == total - 2
    engine.interrupt(call("b", TEXTS), 2)
    assert engine.counting(call(tiny.save("gpt2", "b", seed=1), TEXTS))[1] == total


def test_switching_an_adapter_off_makes_another_model(engine):
    peft = pytest.importorskip("peft")
    network, tokenizer = tiny.build("llama")
    adapted = peft.get_peft_model(
        network, peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
    )
    model = wuglab.load(adapted, tokenizer=tokenizer)

    def call():
        return wuglab.score(model, TEXTS, out="out.csv")

    total = engine.counting(call)[1]
    engine.interrupt(call, 2)
    assert engine.counting(call)[1] == total - 2
    engine.interrupt(call, 2)
    with adapted.disable_adapter():
        assert engine.counting(call)[1] == total


@pytest.mark.parametrize("family", [*tiny.CAUSAL, *tiny.VISION, "bert"])
def test_each_family_can_resume_however_it_has_been_used(engine, family):
    model = tiny.fresh(family)
    before = model_digest(model)
    wuglab.score(model, coloured("red") if family in tiny.VISION else TEXTS)
    model.network.train()
    assert before is not None
    assert before == model_digest(model) != model_digest(tiny.fresh(family, seed=1))


def test_a_short_call_makes_no_scratch_folder(engine, monkeypatch):
    monkeypatch.setattr(Scratch, "_claim", lambda _: pytest.fail("a scratch folder was made"))
    wuglab.score(tiny.model("gpt2"), TEXTS[:1], out="out.csv")
    assert len(pd.read_csv("out.csv")) == 1


def test_a_scratch_folder_that_is_in_use_or_a_link_is_left_alone(engine):
    other = Scratch("out.csv")
    other.put("theirs", PAIRS)
    with pytest.raises(wuglab.WuglabError, match="Another wuglab process"):
        wuglab.score(tiny.model("gpt2"), TEXTS, out="out.csv")
    wuglab.score(tiny.model("gpt2"), TEXTS[:1], out="out.csv")
    pd.testing.assert_frame_equal(other.get("theirs"), PAIRS)
    other.close(finished=False)
    SCRATCH.symlink_to(SCRATCH.rename("elsewhere"))
    with pytest.raises(wuglab.WuglabError, match="not a folder of yours"):
        wuglab.score(tiny.model("gpt2"), TEXTS, out="out.csv")
    assert Path("elsewhere/theirs").is_dir()
