from pathlib import Path

import numpy as np
import pytest
import tiny
from studies import findings, table

import wuglab
from wuglab.study.files import load_study

SMALL = {"items": 24, "min_class": 2, "steering.items": 4, "steering.random": 2, "steering.alphas": [-1, 1]}


def test_models_that_know_no_language_are_scored_but_support_no_conclusion(saved, tmp_path):
    models = [saved("qwen2"), saved("bert")]
    wuglab.run("scope", model=models, settings=SMALL, out=tmp_path)
    assert not table(tmp_path, "competence")["passed"].any()
    assert set(findings(tmp_path)["verdict"]) == {"cannot tell"}
    assert set(findings(tmp_path)["failed_checks"][["distributive_zh", "inverse_zh"]]) == {"reads_language"}
    assert "zh" not in set(table(tmp_path, "steering")["language"])
    assert (tmp_path / "figures/size.pdf").is_file()
    model = wuglab.load(models[0])
    for row in table(tmp_path, "items").query("model == @models[0] and item == 0").itertuples():
        space = " " * (row.language == "en")
        inverse, surface = (
            tiny.plain_score(model, row.sentence + space + c)
            for c in (row.inverse_continuation, row.surface_continuation)
        )
        assert row.delta_sum == pytest.approx(inverse - surface, abs=1e-3)
        assert ("only one" in row.inverse_continuation or "就一" in row.inverse_continuation) == (
            row.construction == "ue"
        )

    def plural(sentence, noun):
        many, one = (
            tiny.plain_score(model, f"{sentence}. The {anaphor}")
            for anaphor in (f"{noun['pl']} were", f"{noun['sg']} was")
        )
        return many - one

    english, effects = load_study("scope").stimuli.language_files["en"], []
    for row in (
        table(tmp_path, "items")
        .query("model == @models[0] and language == 'en' and construction == 'eu'")
        .itertuples()
    ):
        noun, rest = (
            english.nouns[row.subject],
            f"{english.verbs[row.verb]['past']} {{}} {english.nouns[row.object]['sg']}",
        )
        d = [
            [plural(f"{first} {noun['sg']} {rest.format(q)}", noun) for q in ("the", "my")]
            for first in ("This", noun["a"].capitalize())
        ]
        effects.append((d[1][1] - d[1][0]) - (d[0][1] - d[0][0]))
    found = (
        table(tmp_path, "scope").set_index(["model", "language", "construction", "quantifier"]).sort_index()
    )
    assert found.loc[(models[0], "en", "eu", "my"), "estimate"] == pytest.approx(np.mean(effects), abs=1e-4)
    assert found.loc[(models[0], "en", "eu"), "placebo"].sum() == 3


def test_on_gpt2_the_distributive_reading_outdoes_every_placebo(tmp_path, undrawn):
    settings = {"analyses": "scope", "languages": "en", "items": 40}
    wuglab.run("scope", model="openai-community/gpt2", settings=settings, out=tmp_path)
    effects = table(tmp_path, "scope").query("construction == 'ue'").set_index("quantifier")
    assert effects["estimate"]["every"] == pytest.approx(0.88, abs=0.25)
    assert effects.query("placebo")["estimate"].abs().max() < effects["estimate"]["every"] / 2
    assert findings(tmp_path)["verdict"]["distributive_en"] == "yes"


def test_a_language_file_with_only_the_notes_frames_runs_and_concludes_nothing(saved, tmp_path, undrawn):
    file = wuglab.new("scope", tmp_path / "study").with_name("en.toml")
    text = file.read_text("utf-8")
    file.write_text(text[: text.index("[scope.eu]")] + text[text.index("[constructions.eu]") :], "utf-8")
    settings = SMALL | {"skip_unread": False, "languages": "en", "steering.layers": [0, 1]}
    wuglab.run(file.with_name("study.toml"), model=saved("llama"), settings=settings, out=tmp_path / "run")
    assert findings(tmp_path / "run")["failed_checks"]["inverse_en"] == "placebo"
    assert set(table(tmp_path / "run", "steering")["layer"]) == {0, 1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{determiner} {subject.sg}", "a {subject.sg}", "once each"),
        ('our = "our"', 'our = "the"', "must all differ"),
        (', our = "our"', "", "at least 3"),
        ("several {subject.pl}", "several {subject.dual}", "no form 'dual'"),
    ],
)
def test_a_faulty_design_is_refused(old, new, message, tmp_path):
    file = wuglab.new("scope", tmp_path / "study").with_name("en.toml")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(wuglab.WuglabError, match=message):
        load_study(file.with_name("study.toml"))


def test_multiple_choice_asks_in_both_orders(saved, tmp_path, undrawn):
    file = wuglab.new("scope", tmp_path / "study")
    wuglab.run(
        file,
        model=saved("qwen2"),
        settings=SMALL | {"skip_unread": False, "languages": "en", "analyses": "choice"},
        out=tmp_path / "run",
    )
    item, choice = table(tmp_path / "run", "items").iloc[0], table(tmp_path / "run", "choice").iloc[0]
    question = (
        load_study(file)
        .stimuli.language_files["en"]
        .question.format(
            sentence=item["sentence"], a=item["inverse_continuation"], b=item["surface_continuation"]
        )
    )
    asked = wuglab.choose(saved("qwen2"), {"prefix": [""]}, ["A", "B"], chat=question)
    assert choice["inverse_as_a"] == pytest.approx(asked["probability"][0], abs=1e-4)


def test_a_third_language_takes_only_a_data_file(saved, tmp_path):
    file = wuglab.new("scope", tmp_path / "study")
    english = file.with_name("en.toml").read_text("utf-8")
    changes = {
        '"English"': '"Scots"',
        " every ": " ilka ",
        '"every"': '"ilka"',
        '"Every ': '"Ilka ',
        "only one": "anely ae",
        "many {": "mony {",
    }
    for old, new in changes.items():
        english = english.replace(old, new)
    file.with_name("sco.toml").write_text(english, "utf-8")
    wuglab.run(
        file,
        model=saved("qwen2"),
        settings=SMALL | {"skip_unread": False, "languages": "en,zh,sco", "labels": "controls"},
        out=tmp_path / "run",
    )
    items = table(tmp_path / "run", "items")
    assert items.groupby("language").size().to_dict() == {"en": 48, "sco": 48, "zh": 48}
    assert items.query("language == 'sco'")["sentence"].str.contains("lka ").all()
    assert "sco-ue" in set(table(tmp_path / "run", "auc").query("fitted_on == 'zh-eu'")["tested_on"])
    assert table(tmp_path / "run", "anaphors").query("language == 'sco'")["text"].str.contains("lka ").any()
    assert {"inverse_sco", "inverse_en_not_sco"} < set(findings(tmp_path / "run").index)
    assert "Scots" in (tmp_path / "run/report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A Llama in which half the subjects carry a feature in unit 0. Block 2 copies it to unit 1 of later
    tokens, and block 3 reads unit 1 at the full stop into unit 2, which makes " were" likelier than "
    was"."""
    network, tokenizer = tiny.build("llama", num_hidden_layers=5, tie_word_embeddings=False)
    embedding, head, layers = (
        network.model.embed_tokens.weight.data,
        network.lm_head.weight.data,
        network.model.layers,
    )

    def token(text):
        (found,) = tokenizer(text)["input_ids"]
        return found

    for name, parameter in network.named_parameters():
        if "layers" in name or "norm" in name:
            parameter.data.fill_(1.0 if "norm" in name else 0.0)
    for matrix in (embedding, head):
        matrix[:, :5] = 0
    embedding[:, 4], head[:] = 1, 0
    embedding[token("."), 3] = 1
    for place, subject in enumerate(load_study("scope").stimuli.lexicon.subjects):
        embedding[token(" " + subject), 0] = 1 if place // 6 == 1 else -1
    copy, read = layers[2].self_attn, layers[3].self_attn
    copy.v_proj.weight.data[0, 0] = copy.o_proj.weight.data[1, 0] = 1  # attends evenly
    read.q_proj.weight.data[3, 4] = read.k_proj.weight.data[3, 3] = 4  # attends to the full stop
    read.v_proj.weight.data[0, 1] = read.o_proj.weight.data[2, 0] = 1
    head[token(" were"), 2], head[token(" was"), 2] = 0.5, -0.5
    folder = tmp_path_factory.mktemp("planted")
    for part in (network, tokenizer):
        part.save_pretrained(folder / "model")
    file = wuglab.new("scope", folder / "study")
    english = file.with_name("en.toml")
    english.write_text(
        english.read_text()
        .replace(" was only one {subject.sg}.", " was")
        .replace(" were many {subject.pl}.", " were")
    )
    file.write_text(file.read_text().replace('ue = "one"', ""))
    settings = {
        "skip_unread": False,
        "languages": "en",
        "labels": "preference,shuffled",
        "analyses": "steering",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wuglab.report.build.export", lambda _: {"png": b""})
        return wuglab.run(file, model=folder / "model", settings=settings, out=folder / "run").parent


def test_a_planted_direction_is_found_in_its_layer_and_steers(planted):
    assert table(planted, "classes").set_index("labels").loc["preference", "layer"] == 2
    auc = table(planted, "auc").query("labels == 'preference' and method == 'diffmean'")
    assert auc.set_index("layer")["auc"].to_dict() == {
        2: 1,
        3: 1,
        4: 1,
    }  # below, the full stop has no context
    direction = wuglab.load_direction(
        next(Path(planted).glob("artifacts/*/preference-en-eu-layer2.safetensors"))
    )
    assert direction.basis[0, 1] > 0.99
    slopes = (
        table(planted, "steering_slopes").query("labels == 'preference' and layer == 2").set_index("position")
    )
    assert slopes.loc["stop", "steers"]
    pushed = table(planted, "steering").query(
        "labels == 'preference' and layer == 2 and position == 'stop' and direction == 'fitted'"
    )
    assert pushed["shift"].is_monotonic_increasing
    assert (np.sign(pushed["shift"]) == np.sign(pushed["alpha"])).all()
    assert (pushed.set_index("alpha")["flips"][[-4, 4]].sum()) == pytest.approx(1)


def test_shuffled_labels_find_nothing(planted):
    auc = table(planted, "auc")
    assert (auc.query("labels == 'shuffled' and method == 'diffmean'")["low"] <= 0.5).all()
    assert auc.query("labels == 'preference' and method == 'shuffled'")["auc"].between(0.25, 0.75).all()
