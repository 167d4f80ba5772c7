"""Learned words and fitted directions: frozen values, saved as safetensors with their model's fingerprint."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wuglab.errors import WuglabError, require_choice
from wuglab.store.atomic import save_bytes

FORMAT = 1
Component = Literal["residual", "heads", "mlp_pre", "mlp_post"]
POSITIONS = ("last", "first", "all")


def check_format(version: Any, path: Path, newest: int = FORMAT) -> None:
    if version not in range(1, newest + 1):
        raise WuglabError(
            f"{path} has format version {version}, and this wuglab reads up to {newest}. Upgrade wuglab."
        )


def pack(arrays: dict[str, np.ndarray], kind: str, **facts: Any) -> bytes:
    metadata = {"wuglab": json.dumps({"format": FORMAT, "kind": kind, **facts}, sort_keys=True)}
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata)


def unpack(path: str | Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "np") as file:
            facts = json.loads((file.metadata() or {}).get("wuglab", "{}"))
            if facts.pop("kind", None) != kind:
                raise WuglabError(f"{path} does not hold {kind} saved by wuglab. Check the file's name.")
            check_format(facts.pop("format"), Path(path))
            return {name: file.get_tensor(name) for name in file.keys()}, facts  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise WuglabError(f"Cannot read {kind} from {path} ({error}). Check the file's name.") from None


@dataclass(frozen=True, eq=False)
class Words:
    """New words, with an input and an output vector for each seed and word: `[seeds, words, width]`."""

    names: tuple[str, ...]
    seeds: tuple[int, ...]
    inputs: np.ndarray
    outputs: np.ndarray
    biases: np.ndarray
    model: str
    fingerprint: tuple[float, ...]

    def select(self, *seeds: int) -> Self:
        """The words of some seeds only."""
        if not seeds or len(set(seeds)) < len(seeds):
            raise WuglabError("Give at least one seed, and each once.")
        for seed in seeds:
            require_choice("seed", seed, self.seeds)
        rows = [self.seeds.index(seed) for seed in seeds]
        return replace(
            self, seeds=seeds, inputs=self.inputs[rows], outputs=self.outputs[rows], biases=self.biases[rows]
        )

    @staticmethod
    def stack(parts: Sequence["Words"]) -> "Words":
        """The seeds of several sets of the same words, one after another."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _WORD_ARRAYS
        }
        return replace(parts[0], seeds=tuple(seed for part in parts for seed in part.seeds), **arrays)

    def save(self, path: str | Path) -> None:
        facts = {name: value for name, value in vars(self).items() if name not in _WORD_ARRAYS}
        save_bytes(path, pack({name: getattr(self, name) for name in _WORD_ARRAYS}, "words", **facts))


_WORD_ARRAYS = ("inputs", "outputs", "biases")


def load_words(path: str | Path) -> Words:
    """Read learned words.

    Args:
        path: A file that `Words.save` wrote, or one of `words-*.safetensors` in a run's `artifacts/`.

    Returns:
        The words of every seed in the file.
    """
    arrays, facts = unpack(path, "words")
    return Words(
        tuple(facts["names"]),
        tuple(facts["seeds"]),
        arrays["inputs"],
        arrays["outputs"],
        arrays["biases"],
        facts["model"],
        tuple(facts["fingerprint"]),
    )


@dataclass(frozen=True)
class Site:
    """Where an activation is read or edited.

    `layer` counts blocks from 0, or from the end if negative. `position` is the rule that picks tokens of
    the region: its `last`, its `first`, or `all`. `head` narrows the component `heads` to one head.
    """

    layer: int
    region: str
    component: str = "residual"
    position: str = "last"
    head: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.layer, Integral):
            raise WuglabError(
                f"The layer is {self.layer!r}. Give a whole number; for several, a list of sites."
            )
        require_choice("component", self.component, get_args(Component))
        require_choice("position", self.position, POSITIONS)
        if self.head is not None and self.component != "heads":
            raise WuglabError("A site with a head needs component='heads'.")


@dataclass(frozen=True, eq=False)
class Direction:
    """What a method found at a site: an orthonormal `basis`, `[rank, width]`, or some `units`.

    With neither, it stands for the whole vector. A fitted basis of rank 1 points from the first of the
    `classes` to the second, and `gap` is the distance between their means along it.
    """

    method: str
    site: Site
    model: str
    fingerprint: tuple[float, ...]
    basis: np.ndarray | None = None
    units: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    gap: float = 0.0

    def save(self, path: str | Path) -> None:
        facts = asdict(self)
        arrays = {name: array for name in ("basis", "units") if (array := facts.pop(name)) is not None}
        save_bytes(path, pack(arrays, "a direction", **facts))


def load_direction(path: str | Path) -> Direction:
    """Read a fitted direction.

    Args:
        path: A file that `Direction.save` wrote, or one in a run's `artifacts/`.

    Returns:
        The direction, which only the model that it was fitted on accepts.
    """
    arrays, facts = unpack(path, "a direction")
    facts.update(arrays, site=Site(**facts["site"]))
    facts.update(fingerprint=tuple(facts["fingerprint"]), classes=tuple(facts["classes"]))
    return Direction(**facts)
