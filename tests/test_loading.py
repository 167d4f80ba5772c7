"""Models as people have them: other weight files, adapters, tokenizers and frames."""

import copy
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as tf
from studies import QUICK, table
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import wuglab
from wuglab import WuglabError

TEXTS = ["The goat is here.", "The goats are"]


def own_scores(network, tokenizer, start=1):
    """From the network's own forward pass."""
    found = []
    for text in TEXTS:
        ids = torch.tensor([[start, *tokenizer(text, add_special_tokens=False)["input_ids"]]])
        found.append(-network(input_ids=ids, labels=ids).loss.item() * (ids.numel() - 1))
    return found


def assert_scores(model, expected):
    np.testing.assert_allclose(wuglab.score(model, TEXTS)["logprob"], expected, atol=2e-4)


def as_bin(folder, network, tokenizer, **options):
    network.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    torch.save(network.state_dict(), folder / "pytorch_model.bin", **options)
    return folder


def test_a_folder_has_no_revisions(saved):
    for name, revision in ((saved("gpt2") + "@step0", None), (saved("gpt2"), "step0")):
        with pytest.raises(WuglabError, match="is a folder, which has no revision 'step0'"):
            wuglab.load(name, revision=revision)


def test_bin_weights_in_the_old_format_with_a_bert_tokenizer(tmp_path):
    """As the Chinese GPT-2 has them."""
    tokenizer = tiny.wordpieces()
    network = tiny.build("gpt2", vocab_size=len(tokenizer), bos_token_id=50256, eos_token_id=50256)[0]
    network.transformer.h[0].attn.register_buffer("masked_bias", torch.tensor(-1e4))
    as_bin(tmp_path, network, tokenizer, _use_new_zipfile_serialization=False)
    assert_scores(tmp_path, own_scores(network, tokenizer, tokenizer.cls_token_id))


def test_a_study_runs_on_bin_weights_and_knows_when_they_change(tmp_path, undrawn):
    folder, out = as_bin(tmp_path / "model", *tiny.build("llama")), tmp_path / "run"
    wuglab.run("wug", model=folder, settings=QUICK, out=out)
    assert len(table(out, "accuracy"))
    as_bin(folder, *tiny.build("llama", 1))
    with pytest.raises(WuglabError, match="another revision"):
        wuglab.run("wug", model=folder, settings=QUICK, out=out)


def lora(family, seed=0, **settings):
    network, tokenizer = tiny.build(family)
    torch.manual_seed(seed)
    settings = {"target_modules": "all-linear", "init_lora_weights": False, "lora_dropout": 0.5} | settings
    return peft.get_peft_model(network, peft.LoraConfig(task_type="CAUSAL_LM", **settings)).eval(), tokenizer


def save_adapter(adapted, folder, base):
    adapted.peft_config["default"].base_model_name_or_path = base
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return folder


def test_a_hubs_bin_weights_and_adapters_are_read_at_their_revision(tmp_path):
    networks = {revision: tiny.build("llama", seed) for seed, revision in enumerate(("main", "step0"))}
    folders = {("old", revision): as_bin(tmp_path / revision, *parts) for revision, parts in networks.items()}
    adapted, tokenizer = lora("llama")
    folders["lora", "main"] = save_adapter(adapted, tmp_path / "lora", "org/old")
    commits = {key: hashlib.sha1(repr(key).encode()).hexdigest() for key in folders}
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            _, _, repository, _, revision, name = [*self.path.split("/", 5), "", "", ""][:6]
            key = next((k for k in folders if k[0] == repository and revision in (k[1], commits[k])), None)
            there = key and (folders[key] / name).is_file()
            data = (folders[key] / name).read_bytes() if there else b""
            self.send_response(200 if there else 404)
            self.send_header(
                *(("ETag", hashlib.sha1(data).hexdigest()) if there else ("X-Error-Code", "EntryNotFound"))
            )
            self.send_header("X-Repo-Commit", commits.get(key, ""))
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.wfile.write(data * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    names = ["org/old", "org/old@step0", "org/lora"]
    program = f"import wuglab; print(wuglab.score({names}, {TEXTS})['logprob'].tolist())"
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        local = {"HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            [sys.executable, "-c", program], env=os.environ | hub | local, capture_output=True, text=True
        )
        server.shutdown()
    assert done.returncode == 0, done.stderr
    expected = [own_scores(*parts) for parts in (*networks.values(), (adapted, tokenizer))]
    np.testing.assert_allclose(json.loads(done.stdout), np.ravel(expected), atol=2e-4)
    assert not [
        path for path in asked if "discussions" in path or "/commits/" in path
    ]  # no conversion is sought


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"weight": Trap()}, as_bin(tmp_path, *tiny.build("gpt2")) / "pytorch_model.bin")
    with pytest.raises(WuglabError, match="weights-only loader"):
        wuglab.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize("fault", ["truncated", "empty", "pointer"])
def test_damaged_weights_are_named(saved, tmp_path, name, fault):
    as_bin(tmp_path, *tiny.build("gpt2"))
    if name == "model.safetensors":
        shutil.copy(Path(saved("gpt2"), name), tmp_path)
    whole = (tmp_path / name).read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    (tmp_path / name).write_bytes(
        {"truncated": whole[: len(whole) // 2], "empty": b"", "pointer": pointer}[fault]
    )
    with pytest.raises(
        WuglabError, match="Git LFS pointer" if fault == "pointer" else "truncated or damaged"
    ):
        wuglab.load(tmp_path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gpt2", {}),
        ("llama", {"use_dora": True}),
        ("llama", {"target_modules": ["q_proj", "lm_head", "embed_tokens"]}),
        ("gemma2", {"target_modules": ["q_proj", "lm_head"]}),
        ("llama", {"modules_to_save": ["lm_head"]}),
    ],
)
def test_lora_scores_as_its_own_forward_pass_does(saved, tmp_path, family, settings):
    adapted, tokenizer = lora(family, **settings)
    for name, parameter in adapted.named_parameters():
        parameter.data *= 1.5 if "modules_to_save" in name else 1
    expected = own_scores(adapted, tokenizer)
    assert abs(expected[0] - tiny.plain_score(tiny.model(family), TEXTS[0])) > 0.01
    assert_scores(save_adapter(adapted, tmp_path, saved(family)), expected)
    model = wuglab.load(adapted.train(), tokenizer=tokenizer)
    assert_scores(model, expected)
    with adapted.eval().disable_adapter():
        assert_scores(model, own_scores(adapted, tokenizer))
    assert_scores(model, expected)


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_that_adds_tokens_loads_from_its_folder(saved, tmp_path):
    network, tokenizer = tiny.build("llama")
    tokenizer.add_tokens(["goats are"])
    network.resize_token_embeddings(len(tokenizer))
    settings = peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["embed_tokens", "lm_head"])
    adapted = peft.get_peft_model(network, settings).eval()
    tokenizer.save_pretrained(save_adapter(adapted, tmp_path, saved("llama")))
    assert_scores(tmp_path, own_scores(adapted, tokenizer))


def test_an_adapter_is_another_model_to_studies_and_to_learned_words(saved, tmp_path, undrawn):
    folder = save_adapter(lora("llama")[0], tmp_path / "adapter", saved("llama"))
    wuglab.run("wug", model=folder, settings=QUICK, out=tmp_path / "run")
    words = wuglab.load_words(next((tmp_path / "run").rglob("words-language.safetensors")))
    assert wuglab.score(folder, ["a [wug]"], words=words)["logprob"].notna().all()
    save_adapter(lora("llama", 1)[0], folder, saved("llama"))
    for other in (saved("llama"), folder):
        with pytest.raises(WuglabError, match="whose weights are not those"):
            wuglab.score(other, ["a [wug]"], words=words)
    with pytest.raises(WuglabError, match="another revision"):
        wuglab.run("wug", model=folder, settings=QUICK, out=tmp_path / "run")


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_prompt_tuning_is_refused_as_such(saved, tmp_path, kind):
    network, tokenizer = tiny.build("gpt2")
    tuned = peft.get_peft_model(network, kind(task_type="CAUSAL_LM", num_virtual_tokens=2))
    for given in (tuned, save_adapter(tuned, tmp_path, saved("gpt2"))):
        with pytest.raises(WuglabError, match="prompt tuning"):
            wuglab.load(given, tokenizer=tokenizer)


def test_an_adapter_that_does_not_fit_or_cannot_be_read_is_refused(saved, tmp_path, monkeypatch):
    save_adapter(lora("llama", target_modules=["q_proj"])[0], tmp_path, saved("llama"))
    file = tmp_path / "adapter_config.json"
    file.write_text(file.read_text().replace("q_proj", "k_proj"))
    with pytest.raises(WuglabError, match="Cannot load"):
        wuglab.load(tmp_path)
    monkeypatch.setattr("wuglab.models.identity.find_spec", lambda _: None)
    with pytest.raises(WuglabError, match="pip install peft"):
        wuglab.load(tmp_path)


def test_a_tokenizer_may_be_given_by_name(distilgpt2):
    model = wuglab.load(distilgpt2.network, tokenizer="distilbert/distilgpt2")
    assert_scores(model, [tiny.plain_score(distilgpt2, text) for text in TEXTS])


def test_a_model_with_an_added_token_needs_its_tokenizer(saved):
    network = tf.AutoModelForCausalLM.from_pretrained(saved("gpt2"))
    assert_scores(network, own_scores(network, tiny.tokenizer()))
    network.resize_token_embeddings(network.config.vocab_size + 1)
    with pytest.raises(WuglabError, match="tokenizer="):
        wuglab.load(network)


def test_a_network_that_is_trained_between_calls_is_scored_as_it_now_is(images):
    model, rows = tiny.fresh("idefics3"), {"sentence": TEXTS, "image": [images[0]] * 2}
    sides = [{"a": [a], "label": [b]} for a, b in ("xy", "zw")]
    pairs = wuglab.counterfactuals(model, *sides, ["a"])
    direction = wuglab.fit(pairs, wuglab.Site(0, "a"), "whole")
    before = wuglab.score(model, rows)["logprob"]
    with torch.no_grad():
        model.blocks[1].self_attn.v_proj.weight.mul_(3)
    again = wuglab.load(copy.deepcopy(model.network), processor=model.tokens.pictures.processor)
    after = wuglab.score(model, rows)["logprob"]
    assert not np.allclose(before, after, atol=1e-2)
    np.testing.assert_allclose(after, wuglab.score(again, rows)["logprob"], atol=1e-4)
    fresh = wuglab.counterfactuals(again, *sides, ["a"])
    np.testing.assert_allclose(*(wuglab.intervene(p, direction)["odds"] for p in (pairs, fresh)), atol=1e-4)


PIECES = [
    "<s>",
    "<pad>",
    "</s>",
    "<unk>",
    "▁",
    *(f"▁{w}" for w in "The a cat goat goats is are here".split()),
]
PIECES += [*"abcdefghijklmnopqrstuvwxyz0.,'()", "cat"]
UNIGRAMS = [(piece, -1.0) for piece in PIECES]


@pytest.mark.parametrize("name", ["bart", "mbart", "m2m_100"])
def test_a_decoder_is_fed_what_labels_would_feed_it(name):
    if name == "mbart":
        tokenizer = tf.MBartTokenizer(vocab=list(UNIGRAMS), src_lang="en_XX", tgt_lang="de_DE")
    else:
        tokenizer = tiny.tokenizer()
        tokenizer.backend_tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    sizes = {
        f"{side}_{key}": n
        for side in ("encoder", "decoder")
        for key, n in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
    }
    config = tf.AutoConfig.for_model(
        name, vocab_size=len(tokenizer), d_model=16, pad_token_id=tokenizer.pad_token_id, **sizes
    )
    network = tiny.shake(tf.AutoModelForSeq2SeqLM.from_config(config))
    found = wuglab.score(
        wuglab.load(network, tokenizer=tokenizer), {"prefix": TEXTS[:1], "continuation": TEXTS[1:]}
    )
    inputs = tokenizer(TEXTS[0], text_target=TEXTS[1], return_tensors="pt")
    labels = inputs["labels"][0].tolist()
    logprobs = network(**inputs).logits[0].log_softmax(-1)
    expected = sum(
        logprobs[i, token].item() for i, token in enumerate(labels) if token not in tokenizer.all_special_ids
    )
    assert found["logprob"][0] == pytest.approx(expected, abs=1e-4)


def test_a_causal_model_starts_with_what_its_tokenizer_puts_first():
    tokenizer = tf.XGLMTokenizer(vocab=list(UNIGRAMS))
    config = tf.XGLMConfig(vocab_size=len(tokenizer), d_model=16, ffn_dim=16, num_layers=1, attention_heads=2)
    model = wuglab.load(tiny.shake(tf.XGLMForCausalLM(config)), tokenizer=tokenizer)
    assert wuglab.check(model, TEXTS)["before"][0] == "</s>"
    assert_scores(model, [tiny.plain_tokens(model, tokenizer(text)["input_ids"]).sum() for text in TEXTS])


def test_a_start_token_that_the_model_lacks_is_named():
    model = wuglab.load(tiny.build("gpt2")[0], tokenizer=tiny.tokenizer(bos_token="<new>"))
    with pytest.raises(WuglabError, match="no vector for its tokenizer's start token, <new>"):
        wuglab.score(model, TEXTS)
    assert wuglab.score(model, TEXTS, start="none")["logprob"].notna().all()


def sentencepiece(kind):
    backend = Tokenizer(models.Unigram(list(UNIGRAMS), 3))
    if kind == "old llama":
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        split = [pre_tokenizers.WhitespaceSplit()] if kind == "t5" else []
        backend.pre_tokenizer = pre_tokenizers.Sequence([*split, pre_tokenizers.Metaspace()])
    return tf.TokenizersBackend(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", unk_token="<unk>"
    )


@pytest.mark.parametrize("kind", ["t5", "metaspace", "old llama"])
def test_the_tokens_around_a_new_word_are_those_around_a_real_one(kind):
    tokenizer = sentencepiece(kind)
    model = wuglab.load(tiny.build("llama", vocab_size=len(tokenizer))[0], tokenizer=tokenizer)
    words = wuglab.learn(model, ["a [dax]."], ["[dax]"], recipe=wuglab.Recipe(rate=0.01, epochs=1))
    frames = ["a {0}.", "{0} is here", "a {0}'s {0}, a ({0}) is", "a {0}s"]
    new = wuglab.check(model, [frame.format("[dax]") for frame in frames], words=words)["scored"]
    for frame, found in zip(frames, new):
        real = [
            piece.replace("▁cat", "cat").replace("cat", "[dax]")
            for piece in tokenizer.tokenize(frame.format("cat"))
        ]
        assert found.split() == real


@pytest.mark.parametrize("family", ["llama", "idefics3"])
def test_a_templates_date_is_fixed_however_it_asks(family):
    network, reader = tiny.build(family)
    reader.chat_template = (
        "{% set f = '%-d %B %Y, 5%%d' %}{{ strftime_now(f) }} {{ strftime_now('%Y') | int - 1 }}"
        + reader.chat_template
    )
    model = wuglab.load(network, **{"processor" if family in tiny.VISION else "tokenizer": reader})
    before = wuglab.check(model, ["Owls"], chat="Go on.")["before"][0].replace(" ", "").replace("Ġ", " ")
    assert before.startswith("<s>1 January 2025, 5%d 2024")


def test_mpt_reads_a_long_text_in_windows():
    tokenizer = tiny.tokenizer()
    config = tf.MptConfig(vocab_size=len(tokenizer), d_model=16, n_heads=2, n_layers=1, max_seq_len=32)
    model, text = wuglab.load(tiny.shake(tf.MptForCausalLM(config)), tokenizer=tokenizer), "goat " * 80
    found = wuglab.score(model, [text], "token")["logprob"]
    assert found.notna().all()
    np.testing.assert_allclose(found[:31], tiny.plain_tokens(model, tiny.ids_of(model, text)[:32]), atol=1e-4)


def test_an_image_token_in_a_chat_prompt_is_named(images):
    with pytest.raises(WuglabError, match="chat prompt holds '<image>'"):
        wuglab.score(
            tiny.model("idefics3"), {"sentence": ["Owls"], "image": [images[0]]}, chat="<image> Caption."
        )
