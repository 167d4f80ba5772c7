"""The space that new words live in: where they start, and the input vector that goes with an output
vector."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.head import Vectors
from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.learning.recipe import Recipe
from wuglab.store.values import Words

_CHUNK = 8192


def single_token_ids(model: Model, entries: Sequence[Sequence[str]]) -> np.ndarray:
    """`[entries, forms]`: the ids of the entries whose forms are all single tokens."""
    found = np.array(model.tokens.single([form for entry in entries for form in entry]), dtype=float)
    found = found.reshape(len(entries), -1)
    return found[~np.isnan(found).any(axis=1)].astype(np.int64)


def rows_of(weight: Tensor, ids: np.ndarray | slice) -> Tensor:
    return weight.detach()[ids].cpu().double()


class Space:
    """Vectors here are output rows, in float64 on the CPU. `anchors` are real words of the new words' kind.

    With `centred`, lengths are measured from the vocabulary's mean. Adding one vector to every output row
    changes no probability, and in some models that shared part is most of each row's length.
    """

    def __init__(
        self, model: Model, names: Sequence[str], anchors: Sequence[Sequence[str]] | None, centred: bool
    ) -> None:
        if not model.causal:
            raise WuglabError(
                f"{model.name} is not a causal model, so it cannot learn new words. Use one that is."
            )
        if model.head.layer is not model.head.module or hasattr(model.embedding, "active_adapters"):
            raise WuglabError(
                f"{model.name} has an adapter on its embeddings, so it cannot learn new words. "
                "Merge it first."
            )
        self.model, self.names = model, tuple(names)
        self._size = model.tokens.known
        if anchors:
            self._ids = single_token_ids(model, anchors)
        else:
            self._ids = np.random.default_rng(0).choice(
                sorted(model.tokens.space_initial) or self._size, (500, 2)
            )
        if len(self._ids) < 2:
            raise WuglabError(
                f"Fewer than two anchors are single tokens for {model.name}. Give commoner words."
            )
        self._anchors = rows_of(model.head.module.weight, self._ids)
        vocabulary = model.head.module.weight.detach()[: self._size]
        total = torch.stack([part.float().sum(0).cpu().double() for part in vocabulary.split(_CHUNK)]).sum(0)
        self._origin = total / self._size if centred else torch.zeros_like(total)
        origin = self._origin.float().to(vocabulary.device)
        self.length = float(
            torch.cat([(part - origin).norm(dim=1) for part in vocabulary.split(_CHUNK)]).mean()
        )
        biases = model.head.rows(torch.from_numpy(self._ids.flatten()))[1]
        self.bias = 0.0 if biases is None else float(biases.mean())

    def rescaled(self, rows: Tensor) -> Tensor:
        away = rows - self._origin
        return self._origin + away * (self.length / away.norm(dim=-1, keepdim=True))

    def start(self, seeds: Sequence[int], recipe: Recipe) -> Tensor:
        """`[seeds, words, width]`. A seed has the same start whatever it is then taught."""
        anchors = self._anchors.flatten(0, 1)
        shape = (len(self.names), anchors.shape[1])
        noise = torch.from_numpy(
            np.stack([np.random.default_rng([seed, 0]).normal(size=shape) for seed in seeds])
        )
        if recipe.start == "gaussian":
            return anchors.mean(0) + anchors.std(0) * noise
        others = self._anchors[:, -1] if self._anchors.shape[1] > 1 else self._anchors[:, 0].roll(1, 0)
        distance = (self._anchors[:, 0] - others).norm(dim=1).mean()
        return self.rescaled(
            anchors.mean(0) + recipe.noise * distance * noise / noise.norm(dim=-1, keepdim=True)
        )

    @cached_property
    def _linear_map(self) -> Tensor:
        """The linear part of the affine least-squares map from output rows to input rows."""
        outputs, inputs = self.model.head.module.weight, self.model.embedding.weight
        gram = torch.zeros(outputs.shape[1] + 1, outputs.shape[1] + 1 + inputs.shape[1], dtype=torch.float64)
        for start in range(0, self._size, _CHUNK):
            which = slice(start, min(start + _CHUNK, self._size))
            given = torch.nn.functional.pad(rows_of(outputs, which), (0, 1), value=1.0)
            gram += given.T @ torch.cat([given, rows_of(inputs, which)], dim=1)
        return torch.linalg.lstsq(gram[:, : len(gram)], gram[:, len(gram) :], driver="gelsd").solution[:-1]

    def inputs(self, rows: Tensor) -> Tensor:
        """The same vectors where embeddings are tied. Otherwise mapped, and set as far from the anchors'
        centroid as the anchors are."""
        if self.model.tied:
            return rows
        real = rows_of(self.model.embedding.weight, self._ids.flatten())
        away = (rows - self._anchors.mean((0, 1))) @ self._linear_map
        return real.mean(0) + away * (
            (real - real.mean(0)).norm(dim=1).mean() / away.norm(dim=-1, keepdim=True)
        )

    def vectors(self, rows: Tensor) -> Vectors:
        parts = (self.inputs(rows), rows, torch.full(rows.shape[:2], self.bias))
        return Vectors(*(part.float().to(self.model.device) for part in parts))

    def words(self, rows: Tensor, seeds: Sequence[int]) -> Words:
        inputs, outputs, biases = (part.cpu().numpy() for part in vars(self.vectors(rows)).values())
        return Words(
            self.names, tuple(seeds), inputs, outputs, biases, self.model.name, self.model.fingerprint
        )
