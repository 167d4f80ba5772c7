"""The rows of the benchmark."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import stimuli

MODELS = {
    "gpt2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "SmolVLM": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "pythia-70m": "EleutherAI/pythia-70m",
    "multilingual BERT": "google-bert/bert-base-multilingual-cased",
    "BERT base": "google-bert/bert-base-uncased",
}
BOTH = ("lm-eval", "minicons")


class Scoring(NamedTuple):
    title: str
    model: str
    count: int
    work: str
    make: Callable
    peers: tuple[str, ...] = BOTH
    command_line: bool = False

    @property
    def name(self):
        return f"{self.title}, {self.model}, {self.count:,} items"


def scoring(blimp):
    for model in ("gpt2", "SmolLM2"):
        yield Scoring("Reflexive pairs", model, 10, "pairs", stimuli.reflexives, command_line=True)
        yield Scoring("Reflexive pairs", model, 10_000, "pairs", stimuli.reflexives, command_line=True)
        yield Scoring("Dative continuations", model, 10, "continuations", stimuli.datives)
        yield Scoring("Dative continuations", model, 10_000, "continuations", stimuli.datives)
        yield Scoring("Agreement pairs (tuned on)", model, 500, "pairs", stimuli.agreement)
        yield Scoring("Reflexive pairs, margin only", model, 10_000, "margins", stimuli.reflexives)
        yield Scoring("Agreement pairs (tuned on), margin only", model, 500, "margins", stimuli.agreement)
    yield Scoring("Scope continuations (tuned on)", "gpt2", 400, "continuations", stimuli.scope)
    if blimp:
        pairs, sentences = (partial(make, folder=blimp) for make in (stimuli.blimp, stimuli.sentences))
        for model in ("gpt2", "SmolLM2"):
            yield Scoring("BLiMP pairs", model, 500, "pairs", pairs)
            yield Scoring("Word surprisal", model, 500, "words", sentences, ("minicons",))
        for model in ("multilingual BERT", "BERT base"):
            yield Scoring("Masked scoring", model, 100, "masked", sentences, ("plain loop",))


def others():
    """Each row's name, its peer, and the order for `measure.py`."""
    sweep = {"kind": "interventions", "steps": 100, "train": 200}
    layers = [1, 10, 4, 7, 0, 2, 3, 5, 6, 8, 9, 11]  # the first four are as deep on average as all twelve
    das = {"model": MODELS["gpt2"], "methods": ["das"], "test": 25, "peer_places": 4}
    yield "DAS sweep, gpt2, 12 layers", "pyvene", sweep | das | {"places": [(n, "attractor") for n in layers]}

    methods = ["das", "probe", "diffmean", "pca", "kmeans", "lda", "random", "whole"]
    places = [(n, stimuli.REGIONS[1 + (n + turn) % 4]) for turn in range(4) for n in (1, 4, 0, 5, 2, 3)]
    task = {"model": MODELS["pythia-70m"], "methods": methods, "test": 50, "places": places, "peer_places": 2}
    yield "CausalGym protocol, all methods, pythia-70m, 24 sites", "pyvene", sweep | task

    learning = {"kind": "learning", "model": MODELS["SmolVLM"]}
    yield "Learning and testing, 50 seeds, both cues, SmolVLM", "plain loop", learning

    for model in ("gpt2", "SmolLM2"):
        sentences = {"kind": "sentence_learning", "model": MODELS[model]}
        yield f"Whole-sentence learning, 20 seeds, {model}", "plain loop", sentences
