"""A stock Hugging Face model, with what the engine needs to know about it."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wuglab.engine import hooks
from wuglab.engine.head import Vectors, find_head
from wuglab.engine.kernels import fast_forwards, keep_freed_memory
from wuglab.errors import WuglabError
from wuglab.models import families
from wuglab.models.outline import Outline
from wuglab.store.values import Direction, Words

Point = tuple[int, str]
"""A layer and a component."""


def _adapted(modules: Iterable[nn.Module]) -> list[Any]:
    """The layers that peft has put an adapter on."""
    return [module for module in modules if "_disable_adapters" in vars(module)]


class Model(Outline):
    """What `wuglab.load` returns.

    Attributes:
        name: The hub name or folder, with any revision.
        kind: `causal`, `vision`, `masked` or `seq2seq`.
        network: The transformers model, which no call leaves changed.
        blocks: Its transformer blocks, which a `Site` numbers from 0.
        context: The most tokens that it reads at once.
        device: Where its embeddings are.
        dtype: The type of its weights.
        tied: Whether its input and output embeddings are one matrix.
        fingerprint: A sample of its weights, by which learned words and directions know their model.
    """

    def __init__(
        self, name: str, network: Any, tokenizer: Any, processor: Any, image_splitting: bool
    ) -> None:
        super().__init__(name, network, tokenizer, processor, image_splitting)
        config = network.config
        self.network = network
        self.family = families.family_of(config)
        self.tree = (
            self.causal
            and self.family.tree
            and config.get_text_config()._attn_implementation in ("sdpa", "eager")
        )
        self.window = families.sliding_window(config)
        self.blocks = self._find_blocks()
        self.budget = 1536 if self.device.type == "cpu" else 16384
        """The most tokens in one forward pass. It is halved whenever memory runs out."""
        self.prefills: OrderedDict[Any, Any] = OrderedDict()
        self.derived: dict[Any, Any] = {}
        """Whatever is slow to work out from the weights, kept until they change."""
        self.state: Any = None
        self.refresh()
        keep_freed_memory()

    def _current_state(self) -> tuple[Any, ...]:
        """Differs once the network has been trained, moved or given another adapter."""
        modules = list(self.network.modules())
        weights = (p for module in modules for p in module._parameters.values() if p is not None)
        return (
            modules,
            [(p.data_ptr(), p.is_inference() or p._version) for p in weights],
            [
                repr((m.active_adapters, m.disable_adapters, getattr(m, "scaling", 1)))
                for m in _adapted(modules)
            ],
        )

    @torch.no_grad()
    def refresh(self) -> None:
        """Work out again whatever was taken from the network, if its owner has changed it since."""
        with hooks.lock_of(self.network):
            if (state := self._current_state()) == self.state:
                return
            self.prefills.clear()
            self.derived.clear()
            self._modules = state[0]
            self.adapted = bool(_adapted(self._modules))
            self._faster = [hooks.forward(*each) for each in fast_forwards(self.network).items()]
            stock = type(self.blocks[-1]).__module__.startswith("transformers.")
            self.tail = [self.blocks[-1].get_submodule(name) for name in self.family.tokenwise if stock]
            """Modules of the last block that only the tokens which the head reads have any need of."""
            token = torch.tensor([[min(7, self.tokens.known - 1)]], device=self.device)
            inputs = {"input_ids": token} | ({"decoder_input_ids": token} if self.kind == "seq2seq" else {})
            returned: list[Any] = []
            self.head = find_head(self.network, inputs, hooks.watch(self.blocks[0], returned))
            self.block_extras = (None,) * (len(returned[0]) - 1) if isinstance(returned[0], tuple) else None
            row = self.embedding.weight[token].float()
            self.embedding_scale = float(self.embedding(token).float().norm() / row.norm())
            self.state = state

    def __repr__(self) -> str:
        return (
            f"<wuglab model {self.name}: {self.kind}, {len(self.blocks)} layers, {self.dtype} on "
            f"{self.device}>"
        )

    def _find_blocks(self) -> nn.ModuleList:
        """The longest list of modules in the part of the model that reads the text."""
        scope = self.network.get_decoder() if self.kind in ("vision", "seq2seq") else self.network.base_model
        lists = [module for module in scope.modules() if isinstance(module, nn.ModuleList) and len(module)]
        depth = getattr(self.network.config.get_text_config(), "num_hidden_layers", None)
        return next((found for found in lists if len(found) == depth), lists[0])

    @property
    def embedding(self) -> Any:
        return self.network.get_input_embeddings()

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.embedding.weight.dtype

    @property
    def gradient_budget(self) -> int:
        """The most tokens in a pass that keeps its activations for a gradient."""
        return self.budget // 3

    @property
    def tied(self) -> bool:
        return self.embedding.weight.data_ptr() == self.head.module.weight.data_ptr()

    @property
    def fingerprint(self) -> tuple[float, ...]:
        """A sample of the weights. It tells models apart, and survives a change of dtype or device."""
        parts = [self.embedding, self.blocks[0], self.blocks[-1]]
        matrices = [max(part.parameters(), key=Tensor.numel).detach().flatten() for part in parts]
        if self.adapted:
            own = [p.detach().flatten() for name, p in self.network.named_parameters() if "lora_" in name]
            matrices += own[:2] + own[-2:]
        return tuple(v for m in matrices for v in m[len(m) // 64 :: len(m) // 32 or 1][:31].float().tolist())

    def accept(self, value: Words | Direction) -> None:
        """Refuse words or a direction that were made for another model."""
        mine = self.fingerprint
        if len(mine) != len(value.fingerprint) or not np.allclose(
            value.fingerprint, mine, rtol=2**-7, atol=1e-6
        ):
            what = "These words were learned" if isinstance(value, Words) else "This direction was fitted"
            raise WuglabError(
                f"{what} on {value.model}, whose weights are not those of {self.name}. Load that model."
            )

    def vectors(self, words: Words | None) -> Vectors | None:
        if words is None:
            return None
        self.accept(words)
        return Vectors(
            *(torch.tensor(a, device=self.device) for a in (words.inputs, words.outputs, words.biases))
        )

    def layer(self, index: int) -> int:
        if not -len(self.blocks) <= index < len(self.blocks):
            raise WuglabError(f"{self.name} has no layer {index}. Choose from 0 to {len(self.blocks) - 1}.")
        return index % len(self.blocks)

    def tap(self, point: Point, change: Callable[[Tensor], Tensor]) -> hooks.Patch:
        """Pass the activations at a point through `change`."""
        layer, component = point
        if (
            self.kind == "seq2seq"
            or len(self.blocks) != self.network.config.get_text_config().num_hidden_layers
        ):
            raise WuglabError(
                f"The activations of {self.name} cannot be read. Use a causal or a masked model."
            )
        if component == "residual":
            return hooks.on_output(self.blocks[layer], change)
        try:
            module = self.blocks[layer].get_submodule(getattr(self.family, component))
        except AttributeError:
            raise WuglabError(
                f"'{component}' cannot be reached in {self.name}. Use the component 'residual'."
            ) from None
        return (hooks.on_output if component == "mlp_pre" else hooks.on_input)(module, change)

    def call(self, inputs: dict[str, Any], patches: Iterable[hooks.Patch] = ()) -> Any:
        """One forward pass under the patches, with no dropout and with the faster kernels."""
        return hooks.call(self.network, inputs, chain(hooks.evaluating(self._modules), self._faster, patches))
