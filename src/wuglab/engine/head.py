"""The output head, applied only where it is read, in float32, a slice of the vocabulary at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from wuglab.engine import hooks
from wuglab.engine.kernels import linear
from wuglab.errors import WuglabError

_LOG2_E = math.log2(math.e)  # on a CPU, exp2 is several times faster than exp


@dataclass(frozen=True)
class Vectors:
    """New words' rows on the model's device: `[variants, words, width]`, and `[variants, words]`."""

    inputs: Tensor
    outputs: Tensor
    biases: Tensor


@dataclass(frozen=True)
class Head:
    """`layer` is the model's output layer, and `module` has its weights, with any adapter's merged in.
    `finish` is whatever the model itself does to a raw logit, such as capping or scaling it."""

    layer: nn.Module
    module: nn.Linear
    offset: Tensor | None
    finish: Callable[[Tensor], Tensor]

    @property
    def size(self) -> int:
        return self.module.weight.shape[0]

    def rows(self, which: Tensor | slice) -> tuple[Tensor, Tensor | None]:
        """Some tokens' output vectors and biases."""
        biases = [b.detach()[which].float() for b in (self.module.bias, self.offset) if b is not None]
        return self.module.weight.detach()[which].float(), sum(biases[1:], biases[0]) if biases else None

    def picked(self, states: Tensor, tokens: Tensor) -> Tensor:
        """One token's logit for each state."""
        weight, bias = self.rows(tokens)
        raw = (states * weight).sum(-1)
        return self.finish(raw if bias is None else raw + bias)

    def of_new_words(self, states: Tensor, vectors: Vectors, variants: Tensor) -> Tensor:
        """`[states, words]`: the logits of the new words of each state's variant."""
        outputs, biases = vectors.outputs.to(states.device), vectors.biases.to(states.device)
        return self.finish(torch.einsum("nd,nwd->nw", states, outputs[variants]) + biases[variants])

    def slices(self, states: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """All logits, in slices small enough to stay in the processor's cache, that threads share evenly."""
        step = max(1024, (2**20 if states.is_cpu else 2**26) // max(len(states), 32)) // 64 * 64
        for start in range(0, self.size, step):
            which = slice(start, start + step)
            yield which, self.finish(linear(states, *self.rows(which)))

    def log_masses(self, states: Tensor, sets: Tensor | None = None) -> Tensor:
        """`[states, k]`: the log-sum-exp over each of the `[k, vocabulary]` sets, or over every token."""
        parts = []
        for which, logits in self.slices(states):
            top = logits.detach().amax(-1, keepdim=True)
            weights = (logits - top).exp() if logits.requires_grad else logits.sub_(top).mul_(_LOG2_E).exp2_()
            sums = (
                weights.sum(-1, keepdim=True)
                if sets is None
                else linear(weights, sets[:, which].contiguous())
            )
            parts.append(sums.log() + top)
        return torch.stack(parts).logsumexp(0)


def _as_linear(layer: Any) -> nn.Linear | None:
    """The output layer, or the one matrix that it comes to with an adapter on it."""
    if not hasattr(layer, "active_adapters"):
        return layer if isinstance(layer, nn.Linear) else None
    weight = layer.weight
    basis = torch.eye(weight.shape[1] + 1, weight.shape[1], dtype=weight.dtype, device=weight.device)
    values = hooks.call(nn.Sequential(layer), {"input": basis}, hooks.evaluating(layer.modules()))
    merged = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    merged.weight = nn.Parameter((values[:-1] - values[-1]).T.contiguous(), requires_grad=False)
    merged.bias = nn.Parameter(values[-1].clone(), requires_grad=False)
    return merged


def find_head(network: Any, inputs: dict[str, Tensor], *patches: hooks.Patch) -> Head:
    """Learn what the model does after its output layer, by having that layer give chosen values.

    The `patches` apply to the one whole pass that this makes.
    """
    layer = network.get_output_embeddings()
    module = _as_linear(layer)
    refusal = WuglabError(
        f"{type(network).__name__} has no output layer that wuglab can read. Use another model."
    )
    if module is None:
        raise refusal
    trunk = network.base_model
    seen: list[Any] = []
    shape = hooks.call(
        network, inputs, [*hooks.evaluating(network.modules()), *patches, hooks.watch(trunk, seen)]
    ).logits.shape
    skipped = [hooks.forward(trunk, lambda *_, **__: seen[0])] if seen and trunk is not network else []

    def own(raw: Tensor) -> Tensor:
        return hooks.call(network, inputs, [*skipped, hooks.forward(layer, lambda _: raw)]).logits.to(
            raw.device
        )

    ramp = torch.linspace(-500, 500, shape[-1], device=module.weight.device).expand(shape).contiguous()
    offset, finished = own(torch.zeros_like(ramp)), own(ramp.clone())
    if shape[-1] == module.weight.shape[0] and torch.equal(finished, ramp + offset):
        return Head(layer, module, offset[0, 0] if offset.any() else None, lambda raw: raw)
    if (
        offset.any()
        or shape[-1] != module.weight.shape[0]
        or not torch.equal(own(ramp.flip(-1)).flip(-1), finished)
    ):
        raise refusal
    return Head(layer, module, None, own)
