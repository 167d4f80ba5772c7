"""Where parts and words meet: spaces, line ends and the ends of candidates."""

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

import wuglab
from wuglab.stimuli.text import join


def seen(*parts, **options):
    table = {str(i): [part] for i, part in enumerate(parts)}
    return wuglab.check(tiny.model("gpt2"), table, regions=list(table), **options).iloc[0]


@pytest.mark.parametrize(
    ("prefix", "gap", "continuation", "logprob"),
    [
        ("Sie rief „Halt“", " ", "und ging.", -23.82),
        ("Sie rief", " ", "»Halt«.", -38.48),
        ("She loved the", " ", "’90s", -18.32),
        ("वह घर गया", "", "।", -8.51),
        ("هل ذهب الولد", "", "؟", -11.00),
        ("l'", "", "arbre", -10.76),
        ("Q: Is ice cold?\nA:\n", "", "Yes", -3.601),
    ],
)
def test_a_continuation_scores_as_the_text_is_written(distilgpt2, prefix, gap, continuation, logprob):
    found = wuglab.score(distilgpt2, {"prefix": [prefix], "continuation": [continuation]})
    plain = tiny.plain_score(distilgpt2, prefix + gap + continuation) - tiny.plain_score(distilgpt2, prefix)
    assert found["logprob"][0] == pytest.approx(plain, abs=1e-3)
    assert plain == pytest.approx(logprob, abs=6e-3)
    assert "flag" not in found


@pytest.mark.parametrize(
    "text",
    [
        "Sie rief |„|Halt|“ |und ging|.",
        "Er sagte |»|Nein|« |und |›ja‹ |dazu",
        "Hon sa |”hej” |och gick",
        "He said |“|no|,|” |and left",
        "He said |‘|no|’ |twice",
        "He said |'no' |and |'I won't' |too",
        "He said |'s' |twice",
        "Il dit |« Halte |» |et part",
        "qu’|il voit |l'|homme |d'|abord",
        "the dogs' |bones",
        "He did|n't |go",
        "He shouldn|'t",
        "They call it |'re-entry' |on |'D-Day'",
        "lʼ|arbre",
        "John|ʼs",
        "می\u200c|روم",
        "¿|Viene|? |¡|Sí|!",
        "قال|، |ثم ذهب|۔",
        "Նա եկավ|։",
        "ሰላም|።",
        "घर|ों",
        "有|3|个",
        "It fell to |-5|° |by 5|%",
        "1990 |– |1995",
        "It cost 5 € |today",
    ],
)
def test_punctuation_is_joined_as_its_language_writes_it(text):
    found = seen(*(part.strip() for part in text.split("|")))
    assert found["text"] == text.replace("|", "")
    assert "guess" not in found["flag"]


@pytest.mark.parametrize(
    "parts",
    [
        ("well-", "known"),
        ("dit", "-il"),
        ("in", "'t dorp"),
        ("and then he left.", "”"),
        ("Translate to Chinese:", "你好"),
        ("the dogs", "'"),
        ("Ankara", "'da"),
        ("goin'", "home"),
        ("It cost $", "5"),
        ("He said—", "no"),
        ("I use", ".NET"),
        ("我用", "iPhone"),
        ("The word for fish is", "鱼"),
    ],
)
def test_a_gap_that_is_a_guess_is_flagged_until_the_user_says(parts):
    assert "is a guess" in seen(*parts)["flag"]
    for found, gap in ((seen(parts[0], " " + parts[1]), " "), (seen(*parts, separator=""), "")):
        assert found["text"] == gap.join(parts)
        assert "guess" not in found["flag"]


def test_a_typed_space_that_could_be_meant_is_kept_or_flagged():
    assert seen("ฉันกินข้าวแล้ว ", "เขาไป")["text"] == "ฉันกินข้าวแล้ว เขาไป"
    for parts in (("Tu viens ", "?"), ("Hij komt ", "'s avonds")):
        assert "no space is a guess" in seen(*parts)["flag"]


def test_a_single_candidate_is_flagged():
    with pytest.warns(UserWarning, match="the only candidate"):
        wuglab.choose(tiny.model("gpt2"), {"prefix": ["The goat"], "candidates": ["is, are"]})


@given(st.lists(st.text("a l1鱼 \r\n\t'\"«»„“’.,-$(\u0301\u00a0", max_size=5), max_size=5))
def test_joining_changes_only_whitespace(parts):
    text, spans = join(parts)
    assert "".join(text.split()) == "".join("".join(parts).split())
    assert [text[a:b].split() for a, b in spans] == [part.split() for part in parts]


def test_a_line_end_is_one_thing_and_is_not_charged_to_the_next_word(distilgpt2):
    plain = tiny.plain_tokens(distilgpt2, tiny.ids_of(distilgpt2, "It rained.\nWe left."))
    for end in ("\n", "\r\n", "\r"):
        words = wuglab.score(distilgpt2, [f"It rained.{end}We left."], "word").set_index("word")
        assert words["logprob"]["We"] == pytest.approx(plain[-3], abs=1e-3)
        assert words["surprisal"]["We"] < 10
        assert words["logprob"].sum() == pytest.approx(plain.sum(), abs=1e-3)
        table = {"a": [f"It rained.{end}"], "b": ["We left."]}
        regions = wuglab.score(distilgpt2, table, "region", regions=["a", "b"])["logprob"]
        np.testing.assert_allclose(regions, [plain[:-3].sum(), plain[-3:].sum()], atol=1e-3)
    typed = wuglab.score(distilgpt2, {"prefix": ["It rained."], "continuation": ["\nWe left."]})
    assert typed["logprob"][0] == pytest.approx(plain[-4:].sum(), abs=1e-3)


@pytest.mark.filterwarnings("ignore:.*odd spacing")
def test_an_extra_space_is_in_neither_words_surprisal(distilgpt2):
    single, double = (wuglab.score(distilgpt2, [text], "word") for text in ("It rained", "It  rained"))
    assert double["surprisal"][0] == pytest.approx(single["surprisal"][0], abs=1e-3)
    assert double["n_tokens"][1] == single["n_tokens"][1]


def test_candidates_are_whole_words(distilgpt2):
    prefix = "Every day they mop and rask. Yesterday they mopped and"
    found = wuglab.choose(distilgpt2, [prefix], ["rask", "rasked"])
    weights = np.exp([tiny.plain_whole_word(distilgpt2, f"{prefix} {word}") for word in ("rask", "rasked")])
    np.testing.assert_allclose(found["probability"], weights / weights.sum(), atol=1e-3)
    assert found["probability"][1] == pytest.approx(0.61, abs=0.015)
    assert found["logprob"][0] > found["logprob"][1]


def test_a_word_that_ends_its_sentence_is_not_penalised(distilgpt2):
    found = wuglab.choose(distilgpt2, ["Do you like it? Answer yes or"], ["no", "the"])
    assert (found["logprob_end"] > -0.1).all()


def test_a_candidate_excludes_the_longer_ones_that_begin_with_it():
    model, candidates = tiny.model("llama"), ["is", "is a", "is a goat", "are"]
    whole = np.exp([tiny.plain_whole_word(model, f"The goat {each}") for each in candidates])
    apart = whole - [whole[1], whole[2], 0, 0]
    found = wuglab.choose(model, ["The goat"], candidates)
    np.testing.assert_allclose(found["probability"], apart / apart.sum(), rtol=1e-3)


def test_so_does_a_candidate_in_an_unspaced_script(distilgpt2):
    short, long = np.exp(
        [tiny.plain_score(distilgpt2, "他们，他们，他们，" + each) for each in ("他", "他们")]
    )
    found = wuglab.choose(distilgpt2, pd.Series(["他们，他们，他们，"]), ["他", "他们"])
    assert found["probability"][1] == pytest.approx(long / short, abs=1e-3)
    assert found["probability"][1] > 0.5
