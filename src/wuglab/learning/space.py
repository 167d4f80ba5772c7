"""The space that new words live in: where they start, and the input vector that goes with an output
vector."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.engine.head import Vectors
from wuglab.engine.kernels import linear
from wuglab.engine.model import Model
from wuglab.errors import WuglabError
from wuglab.learning.recipe import Recipe
from wuglab.store.values import Words

_CHUNK, _ENOUGH_WHOLE = 8192, 5


def entry_tokens(model: Model, entries: Sequence[Sequence[str]]) -> list[list[list[int]]]:
    """The tokens of each entry's forms. If enough entries have a single token for each form, only those."""
    found = [own for entry in entries if all(own := model.tokens.of_words(entry))]
    whole = [own for own in found if all(len(form) == 1 for form in own)]
    return whole if len(whole) >= _ENOUGH_WHOLE else found


def rows_of(weight: Tensor, ids: np.ndarray | slice) -> Tensor:
    return weight.detach()[ids].cpu().double()


def word_vectors(weight: Tensor, entries: Sequence[Sequence[Sequence[int]]]) -> Tensor:
    """`[entries, forms, width]`. A word of several tokens has the mean of their rows."""
    return torch.stack(
        [torch.stack([rows_of(weight, np.array(form)).mean(0) for form in entry]) for entry in entries]
    )


class Space:
    """Vectors here are output rows, in float64 on the CPU. `anchors` are real words of the new words' kind.

    In a `centred` recipe, lengths are measured from the vocabulary's mean. Adding one vector to every output
    row changes no probability, and in some models that shared part is most of each row's length.
    """

    def __init__(
        self,
        model: Model,
        names: Sequence[str],
        anchors: Sequence[Sequence[str]] | None,
        recipe: Recipe,
        background: Callable[[], np.ndarray] | None = None,
    ) -> None:
        """`background` gives the `head_states` of ordinary text, which a recipe with a `frequency` needs."""
        if model.kind == "seq2seq":
            raise WuglabError(
                f"{model.name} is an encoder-decoder, which cannot learn new words. Use a causal or a masked "
                "model."
            )
        if model.head.layer is not model.head.module or hasattr(model.embedding, "active_adapters"):
            raise WuglabError(
                f"{model.name} has an adapter on its embeddings, so it cannot learn new words. "
                "Merge it first."
            )
        self.model, self.names, self.recipe = model, tuple(names), recipe
        self._size = model.tokens.known
        self._background = torch.tensor(background()).double() if background and recipe.frequency else None
        if anchors:
            self._ids = entry_tokens(model, anchors)
        else:
            common = sorted(model.tokens.space_initial) or self._size
            self._ids = np.random.default_rng(0).choice(common, (500, 2, 1)).tolist()
        if len(self._ids) < 2:
            raise WuglabError(f"{model.name} can read fewer than two of the anchors. Give more of them.")
        self._anchors = word_vectors(model.head.module.weight, self._ids)
        others = self._anchors[:, -1] if self._anchors.shape[1] > 1 else self._anchors[:, 0].roll(1, 0)
        self.distance = float((self._anchors[:, 0] - others).norm(dim=1).mean())
        """The mean distance between an anchor's first and last forms."""
        if not self.distance:
            raise WuglabError("The anchors do not differ. Give different words, with different forms.")
        vocabulary = model.head.module.weight.detach()[: self._size]
        total = torch.stack([part.float().sum(0).cpu().double() for part in vocabulary.split(_CHUNK)]).sum(0)
        self._origin = total / self._size if recipe.centred else torch.zeros_like(total)
        origin = self._origin.float().to(vocabulary.device)
        self.length = float(
            torch.cat([(part - origin).norm(dim=1) for part in vocabulary.split(_CHUNK)]).mean()
        )
        biases = model.head.rows(torch.tensor([i for entry in self._ids for form in entry for i in form]))[1]
        self._bias = 0.0 if biases is None else float(biases.mean())

    def rescaled(self, rows: Tensor) -> Tensor:
        away = rows - self._origin
        return self._origin + away * (self.length / away.norm(dim=-1, keepdim=True))

    def start(self, seeds: Sequence[int]) -> Tensor:
        """`[seeds, words, width]`. A seed has the same start whatever it is then taught."""
        anchors = self._anchors.flatten(0, 1)
        shape = (len(self.names), anchors.shape[1])
        noise = torch.from_numpy(
            np.stack([np.random.default_rng([seed, 0]).normal(size=shape) for seed in seeds])
        )
        if self.recipe.start == "gaussian":
            return anchors.mean(0) + anchors.std(0) * noise
        rows = anchors.mean(0) + self.recipe.noise * self.distance * noise / noise.norm(dim=-1, keepdim=True)
        return self.rescaled(rows) if self.recipe.optimiser == "adam" else rows

    @property
    def spread(self) -> Tensor:
        """The square root of the covariance of the vocabulary's rows."""
        if "spread" not in self.model.derived:
            parts = self.model.head.module.weight.detach()[: self._size].split(_CHUNK)
            mean = sum(part.float().sum(0) for part in parts) / self._size
            total = sum(linear((away := part.float() - mean).T, away.T).cpu().double() for part in parts)
            variances, axes = torch.linalg.eigh(total / self._size)
            self.model.derived["spread"] = axes * variances.clamp(min=0).sqrt() @ axes.T
        return self.model.derived["spread"]

    def logits(self, rows: Tensor, biases: Tensor, states: Tensor) -> Tensor:
        """`[runs, states, words]`, from rows of `head_states`: the same for all runs, or some for each."""
        return self.model.head.finish((rows @ states[..., :-2].mT + biases[..., None]).mT)

    def biases(self, rows: Tensor) -> Tensor:
        """`[runs, words]`: those that give each word the recipe's frequency in ordinary text, or else the
        anchors' mean. So a word gains nothing by being likelier everywhere, and pays for each place where it
        is expected but absent."""
        biases = torch.full(rows.shape[:2], self._bias, dtype=torch.float64)
        if self._background is None:
            return biases
        odds = self.logits(rows, biases, self._background) - self._background[:, -2, None]
        return biases + math.log(self.recipe.frequency * len(self._background)) - odds.logsumexp(1)

    @cached_property
    def _anchor_inputs(self) -> Tensor:
        return word_vectors(self.model.embedding.weight, self._ids).flatten(0, 1)

    @property
    def _linear_map(self) -> Tensor:
        """The linear part of the affine least-squares map from output rows to input rows."""
        if "linear_map" not in self.model.derived:
            self.model.derived["linear_map"] = self._fit_linear_map()
        return self.model.derived["linear_map"]

    def _fit_linear_map(self) -> Tensor:
        outputs, inputs = self.model.head.module.weight, self.model.embedding.weight
        gram = torch.zeros(outputs.shape[1] + 1, outputs.shape[1] + 1 + inputs.shape[1], dtype=torch.float64)
        for start in range(0, self._size, _CHUNK):
            which = slice(start, min(start + _CHUNK, self._size))
            given = torch.nn.functional.pad(rows_of(outputs, which), (0, 1), value=1.0)
            gram += given.T @ torch.cat([given, rows_of(inputs, which)], dim=1)
        return torch.linalg.lstsq(gram[:, : len(gram)], gram[:, len(gram) :], driver="gelsd").solution[:-1]

    def inputs(self, rows: Tensor) -> Tensor:
        """The same vectors where embeddings are tied. Otherwise they are mapped, which shrinks them.

        Under Adam they are then set as far from the anchors' centroid as the anchors are. Else they are
        stretched by as much as the anchors need, and the centroid is given a word's length: a model
        normalises its input, so the least change would turn a short one right round.
        """
        if self.model.tied:
            return rows
        real, away = self._anchor_inputs, (rows - self._anchors.mean((0, 1))) @ self._linear_map
        centroid, radius = real.mean(0), (real - real.mean(0)).norm(dim=1).mean()
        if self.recipe.optimiser == "adam":
            return centroid + away * (radius / away.norm(dim=-1, keepdim=True))
        return centroid * (real.norm(dim=1).mean() / centroid.norm()) + away * (radius / self._mapped_radius)

    @cached_property
    def _mapped_radius(self) -> Tensor:
        return ((self._anchors - self._anchors.mean((0, 1))) @ self._linear_map).norm(dim=-1).mean()

    def vectors(self, rows: Tensor, biases: Tensor | None = None) -> Vectors:
        parts = (self.inputs(rows), rows, self.biases(rows) if biases is None else biases)
        return Vectors(*(part.float().to(self.model.device) for part in parts))

    def words(self, rows: Tensor, seeds: Sequence[int]) -> Words:
        inputs, outputs, biases = (part.cpu().numpy() for part in vars(self.vectors(rows)).values())
        return Words(
            self.names, tuple(seeds), inputs, outputs, biases, self.model.name, self.model.fingerprint
        )
