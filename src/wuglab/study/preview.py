"""`wuglab check STUDY`: sample items with their tokens, and what a run would cost. No weights are loaded."""

import time
from collections.abc import Iterator
from typing import Any

from wuglab.analyses.base import Context
from wuglab.errors import WuglabError
from wuglab.jobs import ModelInfo, with_needs
from wuglab.models.identity import locate
from wuglab.study.spec import Setup, Study

_EFFICIENCY, _IMAGE_TOKENS, _STEP_TOKENS, _OVERHEAD_BYTES = 0.8, 1200, 80, 1.5e9
_START_SECONDS, _TOKEN_SECONDS, _GRADIENT_BYTES = 15, 3e-5, 1e9


def _operations_per_second(setup: Setup, model: ModelInfo) -> float:
    """This device's floating-point operations a second."""
    import torch

    from wuglab.engine.kernels import linear
    from wuglab.models.devices import choose_device

    device = choose_device(setup.device)
    matrix = torch.ones(
        *[1024 if device.type == "cpu" else 4096] * 2, dtype=getattr(torch, model.dtype), device=device
    )
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        linear(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(seconds)


def _estimate(setup: Setup, context: Context, empty: Any) -> Iterator[str]:
    import torch

    from wuglab.study.planning import plan, require_room

    model, jobs = context.model, with_needs(plan([context]))
    text = (
        empty.get_decoder().num_parameters() if model.kind == "vision" else empty.base_model.num_parameters()
    )
    body = text - empty.get_input_embeddings().weight.numel()
    tokens = sum(job.cost.tokens + job.cost.steps * _STEP_TOKENS for job in jobs)
    images = sum(job.cost.images for job in jobs) * _IMAGE_TOKENS
    operations = 2 * (tokens * body + images * (model.parameters - text))
    minutes = (
        _START_SECONDS
        + tokens * _TOKEN_SECONDS
        + operations / (_EFFICIENCY * _operations_per_second(setup, model))
    ) / 60
    memory = model.parameters * getattr(torch, model.dtype).itemsize * 1.3 + _OVERHEAD_BYTES
    memory += _GRADIENT_BYTES * any(job.cost.steps for job in jobs)
    span = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{max(minutes, 1):.0f} min"
    yield (
        f"  {len(jobs)} jobs. Estimated time here: about {span}. Estimated memory: {memory / 1e9:.1f} GB in "
        f"{model.dtype}."
    )
    try:
        require_room(setup, model)
    except WuglabError as error:
        yield f"  Not on this machine: {error}"


def preview(study: Study, models_asked_for: bool) -> Iterator[str]:
    """Lines to show. A model that only the file names may be out of reach, as on a laptop away from its
    cluster."""
    reachable = {}
    notes = []
    for name in study.setup.model:
        try:
            reachable[name] = locate(name)
        except WuglabError as error:
            if models_asked_for:
                raise
            notes.append(f"No tokens or estimate for the study's model. {error}")
    yield f"{study.setup.title}: the study file is valid."
    examples = study.stimuli.examples()
    if not reachable:
        yield from (f"  {label}: {text}" for label, text, _, _ in examples)
    for name, place in reachable.items():
        from wuglab.models.frames import Frame
        from wuglab.models.loading import empty_network
        from wuglab.study.planning import context_for, describe

        context = context_for(study, describe(study.setup, name))
        tokens, estimate = context.tokens, list(_estimate(study.setup, context, empty_network(place)))
        yield f"\n{name}"
        yield from (f"  {line}" for line in study.stimuli.remarks(tokens))
        for label, text, chat, names in examples:
            (encoded,) = tokens.encode([text], Frame(chat=chat if tokens.has_chat else None), names)
            yield f"  {label}: {text}\n      {' '.join(tokens.pieces(encoded.ids[encoded.first :], names))}"
        yield from estimate
    yield from notes
