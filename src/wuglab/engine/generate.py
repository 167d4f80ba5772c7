"""Greedy continuation, with or without new words."""

from collections.abc import Sequence
from dataclasses import replace

from wuglab.engine.head import Vectors
from wuglab.engine.model import Model
from wuglab.engine.queries import ask
from wuglab.engine.stream import distributions
from wuglab.errors import WuglabError
from wuglab.models.encoded import Encoded


def continue_greedily(
    model: Model, texts: Sequence[Encoded], tokens: int, vectors: Vectors | None
) -> list[tuple[int, ...]]:
    """The ids that follow each text, up to an end token."""
    if not model.causal:
        raise WuglabError(f"{model.name} is not a causal model, so it cannot continue a text.")
    configured = getattr(getattr(model.network, "generation_config", None), "eos_token_id", None)
    ends = model.tokens.ends | set(configured if isinstance(configured, list) else [configured])
    grown, going = list(texts), set(range(len(texts)))
    for _ in range(tokens):
        queries = [q for i in sorted(going) for q in ask(model, grown[i], [len(grown[i].ids)], [0], [i])]
        for outputs, _targets, logprobs in distributions(model, queries, vectors):
            for i, token in zip(outputs.tolist(), logprobs.argmax(1).tolist()):
                if token in ends:
                    going.remove(i)
                else:
                    grown[i] = replace(grown[i], ids=(*grown[i].ids, token))
    return [after.ids[len(before.ids) :] for before, after in zip(texts, grown)]
