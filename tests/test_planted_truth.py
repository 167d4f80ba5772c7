"""The bundled contrasts reach the right verdict on models whose grammar is known, and none on placebos."""

from functools import cache, partial

import planted
import pytest
from studies import findings, table

import wuglab
from wuglab.study.files import BUNDLED, load_study

SMALL = {"seeds": 10, "items": 10, "chat": "", "behaviour.baselines": []}
PICTURES = {
    "vision.prompt": "",
    "vision.images": 8,
    "vision.development_images": 2,
    "vision.captions_per_word": 3,
}
MAPPED = {
    "mechanisms.methods": "diffmean,whole,random",
    "mechanisms.seeds": 6,
    "mechanisms.train_items": 40,
    "mechanisms.development_items": 8,
    "mechanisms.test_items": 8,
}
WUG = load_study("wug").stimuli
SETTINGS = {
    "wug": SMALL
    | PICTURES
    | MAPPED
    | {
        "analyses": "behaviour,production,movement,mechanisms",
        "templates": [template.model_dump() for template in WUG.templates[:2]],
        "words.anchors": WUG.lexicon["subject"],
        "lexicon.verb": WUG.lexicon["verb"][:24],
        "language.development_size": 28,
        "vision.pictures.pl.count": [9],  # which 32 pixels can show
    },
    "gender": SMALL | MAPPED | {"analyses": "behaviour,movement,mechanisms"},
    "mass-count": SMALL | PICTURES,
}
ABOUT_REAL_WORDS = {"real_words", "direction_real", "direction_last_word"}


def with_plurals(grammar):
    """A plural never follows "much", while a singular of either kind sometimes has the other's quantifier."""
    placebo = load_study(BUNDLED / "mass-count/placebo.toml", SETTINGS["mass-count"])
    plurals = planted.Grammar(placebo, "noun")
    plurals.lists["noun"] = plurals.lists["numbered"]
    plurals.lists["plural"] = [entry[:1] for entry in plurals.lists["numbered"]]
    many = grammar.stimuli.templates[2].text.replace("{quantifier2}", "many")
    grammar.more = [plurals.exposure, partial(plurals.item, many.replace("{noun}", "{plural}"))] * 2
    grammar.more += [partial(grammar.item, text) for text in (many, many.replace("many", "much"))]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def trained(name, controller=None):
        study = load_study(name, SETTINGS[name])
        grammar = planted.Grammar(study, controller or study.stimuli.contrast.slot)
        if name == "mass-count":
            with_plurals(grammar)
        return planted.train(grammar, tmp_path_factory.mktemp("planted"))

    return trained


@pytest.fixture
def verdicts(model, tmp_path, undrawn):
    def run(name, controller=None, file=None, **changes):
        wuglab.run(
            file or name, model=model(name, controller), settings=SETTINGS[name] | changes, out=tmp_path
        )
        found = findings(tmp_path)
        return set(found.query("verdict == 'yes'").index), found

    return run


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wug", "produced_language produced_after_mention_language direction_last_word same_map_language"),
        ("gender", "direction_last_word same_map_language"),
        ("mass-count", "learned_vision"),
    ],
)
def test_a_planted_grammar_is_found(name, expected, verdicts):
    said, found = verdicts(name)
    assert said >= {"real_words", "learned_language", "moved_language", *expected.split()}
    if name == "wug":  # this model's pictures teach too, but on a margin that is too small for a verdict
        assert found["low"]["learned_vision"] > 0.7
        assert found["failed_checks"]["learned_vision"] in ("", "size")


def test_a_model_that_agrees_with_the_nearest_noun_is_at_chance(verdicts, tmp_path):
    assert not verdicts("wug", "attractor1", cues="language")[0]
    real = (
        table(tmp_path, "accuracy").query("condition == 'real' and attractors == 1").mean(numeric_only=True)
    )
    assert real["accuracy"] < 0.05 < 0.95 < real["matching_accuracy"]
    assert real["swap_accuracy"] == pytest.approx(0.5, abs=0.25)  # it is 0 if the attractor is swapped too


def test_a_word_that_only_nudges_the_verb_is_not_said_to_control_it(tmp_path, undrawn):
    settings = {
        "cues": [],
        "analyses": "behaviour",
        "items": 40,
        "contrast": {"slot": "attractor", "opposite": ["subject"]},
        "templates": [{"text": "The {subject} {prep} the {attractor} {verb}"}],
    }
    wuglab.run("demo", model="openai-community/gpt2", settings=settings, out=tmp_path)
    assert findings(tmp_path)["failed_checks"]["real_words"] == "beats_opposite"


def test_another_word_that_changes_with_the_slot_withholds_what_is_said_of_the_slot(tmp_path, undrawn):
    settings = {
        "cues": [],
        "analyses": "behaviour,mechanisms",
        "mechanisms.methods": "diffmean",
        "lexicon.pronoun": ["he/they"],
        "templates": [{"text": "The {subject} said that {pronoun} {verb}"}],
    }
    wuglab.run("demo", model="distilbert/distilgpt2", settings=settings, out=tmp_path)
    assert findings(tmp_path)["failed_checks"][list(ABOUT_REAL_WORDS)].str.contains("slot_alone").all()
    assert findings(tmp_path)["low"]["real_words"] > 0.5


def test_sentences_and_pictures_that_differ_in_something_else_do_not_teach_number(verdicts):
    adjectives, frames = (
        WUG.lexicon["adjective"],
        ["We fed the {}.", "I like the {}.", "She drew the {}."] * 4,
    )
    sentences = [
        frame.format(f"{adjectives[2 * n + word]} {name}")
        for n, frame in enumerate(frames)
        for word, name in enumerate(WUG.words.names)
    ]
    changes = {
        "language.sentences": sentences,
        "vision.pictures.sg": {"draw": "objects", "count": [1]},
        "vision.pictures.pl": {"draw": "heap", "count": [1]},
    }
    assert {"real_words"} <= verdicts("wug", **changes)[0] <= ABOUT_REAL_WORDS


def test_names_that_are_both_met_with_he_do_not_learn_two_genders(verdicts):
    his = load_study("gender").stimuli.sentences(False)[::2]
    sentences = [text.replace("[dax]", "[fep]") if n % 2 else text for n, text in enumerate(his)]
    assert {"real_words"} <= verdicts("gender", **{"language.sentences": sentences})[0] <= ABOUT_REAL_WORDS


@pytest.mark.parametrize("names", [["[blick]", "[toma]"], ["[toma]", "[blick]"]])
def test_new_nouns_that_differ_in_number_do_not_pass_as_mass_and_count(names, verdicts):
    changes = {"words.names": names, "cues": "language"}
    assert verdicts("mass-count", file=BUNDLED / "mass-count/placebo.toml", **changes)[0] == {"real_words"}


@pytest.mark.parametrize("order", [1, -1])
def test_real_singulars_and_plurals_do_not_pass_as_mass_and_count(order, tmp_path, undrawn):
    nouns = ["/".join(entry.split("/")[::order]) for entry in WUG.lexicon["attractor"][:24]]
    settings = {"cues": [], "analyses": "behaviour", "items": 60, "lexicon.noun": nouns}
    wuglab.run("mass-count", model="distilbert/distilgpt2", settings=settings, out=tmp_path)
    assert findings(tmp_path)["verdict"]["real_words"] != "yes"
    swap = table(tmp_path, "accuracy").query("condition == 'real'")["swap_accuracy"]
    assert swap.min() < 0.6
