"""The jobs that ask which reading a model prefers, and whether it is fit to be asked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analyses.inputs import as_items
from wuglab.engine.model import Model
from wuglab.scoring.generate import generate
from wuglab.scoring.score import Scoring, score
from wuglab.scoring.units import BITS
from wuglab.sources.items import ItemSet
from wuglab.sources.scope.languages import READINGS, ROLES, Cell
from wuglab.stats.scope import MOST_UNKNOWN, alpha
from wuglab.store.results import Result

CONTINUATION = ("opening", "rest")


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


def reads(reading: Result) -> bool:
    return bool(reading["reading"]["reads"].iloc[0])


def _continuations(model: Model, items: ItemSet) -> tuple[np.ndarray, np.ndarray]:
    """Log-probabilities and counts of tokens, each `[sentences, readings]`."""
    found = Scoring(as_items(model, items, CONTINUATION)).run().sort_values("row")
    return found["logprob"].to_numpy().reshape(-1, 2), found["n_tokens"].to_numpy().reshape(-1, 2)


def score_readings(model: Model, cell: Cell) -> Result:
    """Each delta is the inverse continuation's log-probability less the surface one's."""
    texts = cell.texts()
    logprobs, counts = _continuations(model, cell.item_set(texts))
    ambiguous, surface, inverse = np.diff(logprobs).reshape(3, -1)
    otherwise = np.diff(
        _continuations(model, cell.ambiguous(texts, "" if cell.language.separator else " "))[0]
    )[:, 0]
    per_token = (logprobs / counts)[: len(texts)]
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
        alpha=alpha(ambiguous, surface),
    )
    return {"items": table}
