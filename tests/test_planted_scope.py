"""The scope study reaches the right verdicts, in both languages, on models whose readings are known."""

import planted_scope
import pytest
from studies import findings, table

import wuglab
from wuglab.study.files import load_study

SETTINGS = {
    "items": 60,
    "analyses": "scope,steering",
    "directions.labels": "scope",
    "steering.alphas": [-1, 1],
}
ORDINARY, APART, SHARED = {"en-ue", "zh-ue"}, {"en": 0, "zh": 1}, {"en": 0, "zh": 0}
TRUTHS = {
    "English only": (
        (ORDINARY | {"en-eu"}, APART),
        "distributive_en distributive_zh inverse_en inverse_en_not_zh steering_en_eu steering_en_ue "
        "steering_zh_ue",
        "inverse_zh steering_zh_eu",
    ),
    "both": (
        (ORDINARY | {"en-eu", "zh-eu"}, SHARED),
        "distributive_en distributive_zh inverse_en inverse_zh steering_en_eu steering_en_ue steering_zh_eu "
        "steering_zh_ue transfer_en_zh_eu transfer_en_zh_ue transfer_zh_en_eu transfer_zh_en_ue",
        "inverse_en_not_zh",
    ),
    "neither, and a direction for number": (
        (ORDINARY, SHARED, "number"),
        "distributive_en distributive_zh",
        "inverse_en inverse_zh inverse_en_not_zh",
    ),
    "single words": ((set(), {}), "", ""),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_each_planted_model_gets_its_verdicts(name, tmp_path, undrawn):
    planted, yes, no = TRUTHS[name]
    model = planted_scope.train(load_study("scope", SETTINGS).stimuli, tmp_path / "model", *planted)
    run = wuglab.run("scope", model=model, settings=SETTINGS, out=tmp_path / "run").parent
    found = findings(run)
    assert set(found.query("verdict == 'yes'").index) == set(yes.split())
    assert set(found.query("verdict == 'no'").index) >= set(no.split())
    for row in table(run, "scope").itertuples():
        wide = not row.placebo and f"{row.language}-{row.construction}" in planted[0]
        assert row.estimate == pytest.approx(planted_scope.EFFECT * wide, abs=0.5)
    if "number" in planted:  # the push works, but on every sentence
        pushed = table(run, "scope_steering").query("direction == 'scope' and construction == 'ue'")
        assert pushed["others"].max() > 0.5


def test_size_is_compared_within_a_family(tmp_path, undrawn):
    settings = {"items": 60, "analyses": "scope", "languages": "en"}
    stimuli, units = load_study("scope", settings).stimuli, {"en": 0}
    models = [
        planted_scope.train(stimuli, tmp_path / name, readings, units, steps=250, layers=layers)
        for name, readings, layers in (("own-1m", {"en-ue"}, 3), ("own-2m", {"en-ue", "en-eu"}, 4))
    ]
    found = findings(wuglab.run("scope", model=models, settings=settings, out=tmp_path / "run").parent)
    assert found.loc["size_en", ["model", "verdict"]].tolist() == [models[1], "yes"]
    assert found["estimate"]["size_en"] == pytest.approx(planted_scope.EFFECT, abs=0.4)
