"""The jobs that ask which reading a model prefers, and whether it is fit to be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wuglab.engine.model import Model
from wuglab.scoring.choose import choose
from wuglab.scoring.generate import generate
from wuglab.scoring.items import Items
from wuglab.scoring.reader import Reader
from wuglab.scoring.score import Scoring, score
from wuglab.scoring.units import BITS
from wuglab.stats.intervals import clustered
from wuglab.stats.scope import MOST_UNKNOWN, alpha, calibrated
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.scope import ROLES, Language
from wuglab.stimuli.templates import fill
from wuglab.store.results import Result

READINGS = ("surface", "inverse")


@dataclass(frozen=True)
class Cell:
    """One construction in one language. `inverse` is the continuation, `one` or `many`, of the inverse
    reading."""

    code: str
    language: Language
    construction: str
    inverse: str
    items: Sequence[Mapping[str, Any]]

    @property
    def name(self) -> str:
        return f"{self.code}-{self.construction}"

    @property
    def readings(self) -> tuple[str, str]:
        """`one` and `many`, in the order surface, inverse."""
        return ("one", "many") if self.inverse == "many" else ("many", "one")

    @property
    def controls(self) -> list[str]:
        return [f"control_{reading}" for reading in self.readings]

    def texts(self) -> pd.DataFrame:
        return pd.DataFrame(
            [{**item, **self.language.realise(self.construction, item)} for item in self.items]
        )

    def continued(self, reader: Reader, texts: pd.DataFrame, sentences: Sequence[tuple[str, str]]) -> Items:
        """For each (sentence column, separator), each item with its surface and its inverse continuation."""
        rows = [
            (text[column], self.language.stop, separator + text["opening"], text[reading])
            for column, separator in sentences
            for text in texts.to_dict("records")
            for reading in self.readings
        ]
        table = pd.DataFrame(rows, columns=["body", "stop", "opening", "rest"])
        return Items(reader, Columns(table), table.to_dict("list"), ["opening", "rest"])


def check_reading(model: Model, cells: Sequence[Cell]) -> Result:
    """Whether the model reads the language at all."""
    language, sentences = cells[0].language, [text for cell in cells for text in cell.texts()["sentence"]]
    encoded = model.tokens.encode(language.samples + sentences)
    ids = [i for text in encoded for i in text.ids[text.own.start : text.own.stop]]
    unknown = sum(i == model.tokens.unknown for i in ids) / len(ids)
    backwards = [" ".join(s.split()[::-1]) if " " in s else s[::-1] for s in language.samples]
    logprobs, reversed_logprobs = (
        score(model, language.samples + backwards)["logprob"].to_numpy().reshape(2, -1)
    )
    bits, ordered = (
        logprobs.sum() * BITS / sum(map(len, language.samples)),
        np.mean(logprobs > reversed_logprobs),
    )
    facts = {
        "unknown_tokens": unknown,
        "bits_per_character": bits,
        "chance_bits": language.chance_bits,
        "word_order": ordered,
    }
    result = {
        "reading": pd.DataFrame(
            [facts | {"reads": unknown <= MOST_UNKNOWN and bits < language.chance_bits and ordered == 1}]
        )
    }
    if model.causal:
        beginnings = [sample[: len(sample) // 2].rsplit(" ", 1)[0] for sample in language.samples[:4]]
        found = generate(model, beginnings, 20)
        result["completions"] = pd.DataFrame({"prompt": beginnings, "generated": found["generated"]})
    return result


def worth_studying(reading: Result, skip_unread: bool) -> bool:
    return not skip_unread or bool(reading["reading"]["reads"].iloc[0])


def score_readings(model: Model, cell: Cell) -> Result:
    """Each delta is the inverse continuation's log-probability less the surface one's."""
    texts, usual = cell.texts(), cell.language.separator
    other = "" if usual else " "
    sentences = [("sentence", usual), ("sentence", other), *((control, usual) for control in cell.controls)]
    found = Scoring(cell.continued(Reader(model, separator=""), texts, sentences)).run().sort_values("row")
    logprobs, counts = (
        found[name].to_numpy().reshape(len(sentences), -1, 2) for name in ("logprob", "n_tokens")
    )
    ambiguous, otherwise, surface, inverse = logprobs[..., 1] - logprobs[..., 0]
    per_token = logprobs[0] / counts[0]
    told_apart = clustered(inverse - surface, [texts[role] for role in ROLES]).bounds()[0] > 0
    table = texts[["item", *ROLES, "plausible", "split"]].assign(
        sentence=texts["sentence"] + cell.language.stop,
        **{
            f"{name}_continuation": texts["opening"] + texts[reading]
            for name, reading in zip(READINGS, cell.readings)
        },
        **{
            f"{name}_control": texts[control] + cell.language.stop
            for name, control in zip(READINGS, cell.controls)
        },
        inverse_reading=cell.inverse,
        preferred=np.array(READINGS)[(ambiguous > 0).astype(int)],
        preferred_number=np.array(cell.readings)[(ambiguous > 0).astype(int)],
        delta_sum=ambiguous,
        delta_mean=per_token[:, 1] - per_token[:, 0],
        delta_other_separator=otherwise,
        delta_surface_control=surface,
        delta_inverse_control=inverse,
        calibrated=calibrated(ambiguous, surface, inverse) if told_apart else np.nan,
        alpha=alpha(ambiguous, surface),
    )
    return {"items": table}


def ask_multiple_choice(model: Model, cell: Cell, skip_unread: bool, reading: Result) -> Result:
    """The probability of choosing the inverse reading, with it as option B and as option A."""
    if not (model.tokens.has_chat and worth_studying(reading, skip_unread)):
        return {}
    texts = cell.texts()
    questions = [
        fill(
            cell.language.question,
            {
                "sentence": t["sentence"] + cell.language.stop,
                "a": t["opening"] + t[a],
                "b": t["opening"] + t[b],
            },
        )
        for t in texts.to_dict("records")
        for a, b in (cell.readings, cell.readings[::-1])
    ]
    found = choose(
        model, pd.DataFrame({"question": questions, "prefix": ""}), ["A", "B"], columns={"chat": "question"}
    )
    chosen = found["probability"].to_numpy().reshape(-1, 2, 2)
    return {
        "choice": texts[["item", *ROLES]].assign(inverse_as_b=chosen[:, 0, 1], inverse_as_a=chosen[:, 1, 0])
    }
